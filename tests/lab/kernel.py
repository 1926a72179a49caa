"""Doubles of the kernel's side of a driver, for a throwaway host, which must leave this machine's kernel alone."""

from . import drivers
from .machines import RELEASE

_BUS = "/sys/bus/pci/devices"
_MOUNTS = f"""
set -e
for folder in {_BUS} /sys/module /proc/driver; do mount -t tmpfs tmpfs $folder; done
mkdir /run/dev && mount -t tmpfs tmpfs /run/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/fd /dev/std* /run/dev
mount --bind /run/dev /dev
"""
_MODPROBE = """
file=/lib/modules/$(uname -r)/updates/dkms/nvidia.ko
[ -e $file ] || { echo "modprobe: FATAL: Module $1 not found" >&2; exit 1; }
[ ! -d /sys/module/$1 ] || exit 0
mkdir -p /sys/module/$1/holders && echo 0 > /sys/module/$1/refcnt
case $1 in
    nvidia)
        mkdir /proc/driver/nvidia && touch /dev/nvidiactl && chmod 666 /dev/nvidiactl
        version=$(sed -n 's/^version: *//p' $file)
        echo "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  $version  Tue" > /proc/driver/nvidia/version;;
    nvidia_uvm)
        touch /dev/nvidia-uvm /sys/module/nvidia/holders/$1 && chmod 666 /dev/nvidia-uvm
        echo 1 > /sys/module/nvidia/refcnt;;
esac
"""
_RMMOD = """
for name; do
    rm -rf /sys/module/$name
    [ $name != nvidia ] || rm -rf /proc/driver/nvidia /dev/nvidia*
done
"""
_DKMS = f"""
version=${{2#*/}}
case $1 in
    install)
        if [ $version = {drivers.DOES_NOT_COMPILE} ]; then
            mkdir -p /var/lib/dkms/$2/build
            echo 'nvidia.c:1:2: error: made to fail' > /var/lib/dkms/$2/build/make.log
            exit 10
        fi
        mkdir -p /lib/modules/$4/updates/dkms
        printf 'version: %s\\nlicense: Dual MIT/GPL\\n' $version > /lib/modules/$4/updates/dkms/nvidia.ko;;
    remove) rm -rf /var/lib/dkms/$2 $(grep -ls $version /lib/modules/*/updates/dkms/nvidia.ko);;
esac
"""
_HARMLESS = {"modprobe": _MODPROBE, "rmmod": _RMMOD, "insmod": "exit 1", "reboot": "exit 1", "shutdown": "exit 1"}


def _write_programs(host, programs):
    host.sh(f"cd /usr/sbin && rm -f {' '.join(programs)}")  # modprobe is a link to kmod, which is also depmod
    for name, script in programs.items():
        host.write(f"/usr/sbin/{name}", f"#!/bin/sh\n{script}\n")
    host.sh(f"cd /usr/sbin && chmod +x {' '.join(programs)}")


def make_up_hardware(host, *devices):
    """No package can bring the real modprobe back, and hosts.py has taken away the right to use it."""
    host.sh(_MOUNTS)
    drivers.put_on_the_bus(host, _BUS, *devices)
    paths = " ".join(f"{folder}/{name}" for folder in ("/sbin", "/usr/sbin") for name in _HARMLESS)
    host.sh(f"[ ! -e /etc/apt ] || for path in {paths}; do dpkg-divert --no-rename --divert $path.real $path; done")
    _write_programs(host, _HARMLESS)


def make_up_dkms(host):
    """Its modules are text, and the running kernel has headers."""
    _write_programs(host, {"dkms": _DKMS, "modinfo": 'cat "$1"'})
    add_kernel(host, RELEASE)


def add_kernel(host, release, headers=True):
    folders = f"/boot /lib/modules/{release}/kernel" + (f" /lib/modules/{release}/build" if headers else "")
    host.sh(f"mkdir -p {folders} && touch /boot/vmlinuz-{release}")


def hold_by_nouveau(host):
    host.sh("mkdir -p /sys/module/nouveau/holders && echo 1 > /sys/module/nouveau/refcnt")


def restart(host):
    """What a reboot does to the modules."""
    host.sh(
        "rmmod nouveau nvidia_uvm nvidia; for name in $(grep -hv '#' /etc/modules-load.d/gpu*); do modprobe $name; done"
    )
