"""Hosts whose driver must not be changed: not by packages, not now, or not against an admin's hold."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import GpuFleetError
from ....module_utils._model.driver import DriverHost, DriverSet
from ....module_utils._model.machine import Machine, PciDevice
from ..._diagnosis.evidence import listed
from ..._knowledge.drivers import driver_table, is_vgpu_slice
from .sources import driver_version

_NAMED_HOLDERS = 3


def not_for_packages(machine: Machine, host: DriverHost, gpus: Sequence[PciDevice]) -> tuple[str, str] | None:
    """The cause and the way out, where the driver is another's to manage."""
    cases = [
        (
            machine["confinement"] in ("container", "wsl"),
            "This is a container or WSL, or a node whose driver is the GPU Operator's",
            "Change the driver where it is installed.",
        ),
        (
            host["is_dgx"],
            "This host runs DGX OS, whose driver goes with its release",
            "Upgrade it as DGX OS's guide says.",
        ),
        (
            host["is_vgpu_guest"] or any(map(is_vgpu_slice, gpus)),
            "This is a vGPU guest, which works only with the GRID driver that matches its hypervisor's",
            "Get that driver from the cloud or from NVIDIA's licensing portal: no repository has it.",
        ),
        (
            "nvidia_vgpu_vfio" in machine["kernel"]["loaded"],
            "This host serves vGPUs, with NVIDIA's vGPU Manager",
            "Upgrade that with the hypervisor's own packages.",
        ),
        (
            machine["install"]["from_run_file"],
            "This host's driver came from a .run file, and packages laid over one leave a mixture of both",
            "To go over to packages, run nvidia-uninstall --silent as root, and then this again.",
        ),
        (host["manager"] is None, "This host has neither apt nor dnf", "Install the driver with its own manager."),
    ]
    return next(((cause, way_out) for holds, cause, way_out in cases if holds), None)


def require_no_hold(host: DriverHost, change: DriverSet) -> None:
    wanted = {package["name"]: package["version"] for package in change["packages"]}
    stays = driver_table().of_any_version

    def would_move(name: str, version: str) -> bool:
        is_of_another = driver_version(version) not in ("", change["version"]) and name not in stays
        return wanted[name] != version if name in wanted else change["is_ours"] and is_of_another

    held = [name for name in host["held"] if name in host["installed"] and would_move(name, host["installed"][name])]
    if held:
        release = "apt-mark unhold" if host["manager"] == "apt" else "dnf versionlock delete"
        raise GpuFleetError(
            f"Driver {change['version']} would change {listed(held)}, which someone has held on this host. "
            f"If that hold may go, run {release} {' '.join(held)} as root."
        )


def require_systemd_for_fabric(host: DriverHost, change: DriverSet) -> None:
    if change["fabric_manager"] and not host["has_systemd"]:
        raise GpuFleetError(
            "Fabric Manager is a service of systemd, which does not run on this host. "
            "Set gpu_driver_fabric_manager=false, and install and start it yourself."
        )


def in_use(host: DriverHost) -> str | None:
    holders = host["holders"]
    if not holders:
        return None
    names = [f"{it['name']} ({it['pid']}{', in a container' * it['in_container']})" for it in holders[:_NAMED_HOLDERS]]
    more = [f"{len(holders) - _NAMED_HOLDERS} more"] if len(holders) > _NAMED_HOLDERS else []
    return (
        f"The GPUs are in use by {listed([*names, *more])}, and no new job could start between a change of the driver "
        "and its reload. Wait, drain the host with gpu_drain_tasks, or set gpu_when_busy=proceed."
    )
