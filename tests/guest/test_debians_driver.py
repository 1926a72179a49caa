"""Debian's real driver through driver.yml. Its modules compile for eight minutes, and under qemu would for hours."""

from lab import debians_driver, doubles, guest, hosts, kernel
from lab.machines import T4, device
from lab.mirror import Mirror
from lab.playbooks import Controller

# A double of uname(2), by which a throwaway host seems to run the kernel that it has installed.
_UNAME = """
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname *it) { int failed = syscall(SYS_uname, it); strcpy(it->release, "%s"); return failed; }
"""


def test_debians_packages_install_and_their_real_modules_compile(tmp_path):
    """nouveau has the card, so the run ends before it would load a module that could find no GPU."""
    layer = guest.with_kernel()
    with hosts.started("debian12", layer) as host, Mirror(tmp_path / "mirror").served() as mirror:
        release = host.sh("ls /lib/modules")
        host.write("/usr/lib/uname.so", doubles.shared_object("uname.so", _UNAME % release))
        host.write("/etc/ld.so.preload", "/usr/lib/uname.so\n")
        kernel.make_up_hardware(host, device(0, T4))
        kernel.hold_by_nouveau(host)
        debians_driver.offer_to(host, mirror, "debian12", layer)
        controller = Controller(tmp_path, {"gpu01": host.variables}, gpu_mirror_url=mirror.url, gpu_discover=False)
        controller.timeout = 3600

        installed = controller.play(
            "playbooks/driver.yml", gpu_driver_source="distribution", gpu_driver_modules="open"
        ).ok()

        version = installed.host["plan"][0]["version"]
        assert installed.host["reboot_required"]
        assert host.sh("dkms status") == f"nvidia-current-open/{version}, {release}, x86_64: installed"
        assert host.sh("modinfo -F version nvidia-current-open nvidia-current-open-uvm").split() == [version] * 2
        assert f"Package: libnvidia-ml1\nPin: version {version}" in host.sh("cat /etc/apt/preferences.d/*driver")
        assert controller.play("playbooks/driver.yml").ok().host["changes"] == []
