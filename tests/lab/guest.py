"""A guest under qemu: Debian 12 with its own kernel and systemd. Only here are modules loaded, and reboots made."""

import contextlib
import hashlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from . import doubles
from .cache import Unavailable, cached, run, tool
from .hosts import Host, free_port
from .images import layers, run_over, unpack_debs

_WITH_KERNEL = """
printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
mount -t proc proc /proc
apt-get update
apt-get install -y --no-install-recommends systemd-sysv dbus udev kmod openssl dkms gpg \\
    linux-image-cloud-amd64 linux-headers-cloud-amd64
apt-get clean
rm /usr/sbin/policy-rc.d
"""
BUS = "/var/lib/made-up-bus"  # what is put here, the guest shows as its PCI devices
_FILES = {
    "etc/systemd/network/lab.network": "[Match]\nName=e*\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n",
    "etc/systemd/system/multi-user.target.wants/systemd-networkd.service": doubles.Link(
        "/lib/systemd/system/systemd-networkd.service"
    ),
    "etc/fstab": f"{BUS} /sys/bus/pci/devices none bind,x-systemd.after=systemd-udev-trigger.service\n",
    f"{BUS[1:]}/0000:00:00.0/vendor": "0x8086\n",
    "etc/apt/sources.list": "",
    "etc/hostname": "gpu01\n",
}
_MAKE_DISK = 'mount -t overlay overlay -o "lowerdir=$1" "$0/root" && mke2fs -q -t ext4 -d "$0/root" "$0/disk" 4G'
_BOOT_SECONDS = 600


def with_kernel():
    """The layer that gives Debian 12 a kernel with its headers, DKMS and systemd."""
    return cached("roots/with-kernel", lambda root: run_over(layers("debian12")[0][0], root, _WITH_KERNEL))


def _build_disk(folder):
    run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    top = doubles.write_tree(folder / "top", {**_FILES, "root/.ssh/authorized_keys": folder / "key.pub"})
    (folder / "root").mkdir()
    stack = ":".join(map(str, [top, with_kernel(), *layers("debian12")[0]]))
    run(tool("unshare"), "--mount", "sh", "-c", _MAKE_DISK, folder, stack)


@contextlib.contextmanager
def started():
    """What it writes lasts through its reboots, and is then thrown away. Its only way out is SSH on loopback."""
    qemu, boot = cached("qemu", lambda folder: unpack_debs(folder, "qemu-system-x86")), with_kernel() / "boot"
    image = cached(f"guest/{hashlib.sha256(repr(_FILES).encode()).hexdigest()[:8]}", _build_disk)
    folder, port = Path(tempfile.mkdtemp(prefix="gpufleet-guest-")), free_port()
    shutil.copy(image / "key", folder)
    libraries = qemu / "usr/lib/x86_64-linux-gnu"
    variables = {
        "LD_LIBRARY_PATH": f"{libraries}:{qemu}/lib/x86_64-linux-gnu",
        "QEMU_MODULE_DIR": f"{libraries}/qemu",
        "TMPDIR": str(folder),
    }
    command = [
        shutil.which("qemu-system-x86_64") or qemu / "usr/bin/qemu-system-x86_64",
        *("-accel", "tcg", "-m", "2048", "-smp", "2", "-nodefaults", "-display", "none"),
        *(word for name in ("qemu", "seabios") for word in ("-L", qemu / "usr/share" / name)),
        *("-kernel", next(boot.glob("vmlinuz-*")), "-initrd", next(boot.glob("initrd.img-*"))),
        *("-append", "root=/dev/vda rw console=ttyS0 mitigations=off", "-serial", f"file:{folder}/console"),
        *("-drive", f"file={image}/disk,format=raw,if=virtio,snapshot=on"),
        *("-netdev", f"user,id=lab,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"),
        *("-device", "virtio-net-pci,netdev=lab,romfile=", "-device", "virtio-rng-pci"),
    ]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables)
    try:
        guest = Host(folder, port, "Debian 12 with its own kernel, under qemu")
        _wait_for_boot(guest, process)
        yield guest
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


def _wait_for_boot(guest, process):
    deadline = time.monotonic() + _BOOT_SECONDS
    while subprocess.run(guest.ssh("true"), stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode:
        if process.poll() is not None or time.monotonic() > deadline:
            said = [path.read_text(errors="replace")[-1500:] for path in guest.folder.glob("[lc]o*")]
            raise Unavailable(f"the guest did not start: {' '.join(said)}")
        time.sleep(2)
