"""What the next boot needs: nouveau off, also in the initramfs, and NVIDIA's modules loaded."""

from __future__ import annotations

from .._discovery.system import find_program
from .._model.driver import DriverSet
from .commands import required
from .kernels import has_nouveau, kernels_to_serve

BLACKLIST = "/etc/modprobe.d/gpufleet-driver.conf"
_MODULES = "/etc/modules-load.d/gpufleet-driver.conf"
_HEADING = "# Written by gpufleet.cuda."


def modules_of(driver: DriverSet | None) -> list[str]:
    return ["nvidia", "nvidia_uvm", *(driver["also_load"] if driver else [])]


def boot_files(driver: DriverSet | None) -> dict[str, bytes]:
    """An empty one is to go."""
    rivals = ["blacklist nouveau", "options nouveau modeset=0", "blacklist nova_core"]
    is_ours = driver is not None and driver["is_ours"]
    files = {
        BLACKLIST: rivals if is_ours else [],
        _MODULES: modules_of(driver) if is_ours else driver["also_load"] if driver else [],
    }
    return {path: "\n".join([_HEADING, *lines, ""]).encode() if lines else b"" for path, lines in files.items()}


def rebuild_initramfs() -> None:
    """A copy of nouveau in there loads before the blacklist on the disk is read."""
    for release in filter(has_nouveau, kernels_to_serve()):
        if find_program("update-initramfs"):
            required("update-initramfs", "-u", "-k", release, advice="Is /boot full?")
        elif find_program("dracut"):
            required("dracut", "--force", "--kver", release, advice="Is /boot full?")
