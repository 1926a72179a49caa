"""Hosts whose driver must not be changed: not by packages, not now, or not against an admin's hold."""

from __future__ import annotations

from ....module_utils._driver.holders import in_words
from ....module_utils._errors import GpuFleetError
from ....module_utils._model.driver import DriverHost, DriverSet
from ....module_utils._model.machine import MachineFacts
from ..._diagnosis.driver_playbook import managed_elsewhere
from ..._diagnosis.evidence import listed
from ..._knowledge.drivers import driver_table
from .sources import driver_version


def not_for_packages(machine: MachineFacts, host: DriverHost) -> tuple[str, str] | None:
    """The cause and the way out, where the driver is another's to manage."""
    if host["manager"] is None:
        return "This host has neither apt nor dnf", "Install the driver with its own package manager."
    return managed_elsewhere(machine)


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
    if not host["holders"]:
        return None
    return (
        f"The GPUs are in use by {in_words(host['holders'])}, and no new job could start between a change of the "
        "driver and its reload. Wait, drain the host with gpu_drain_tasks, or set gpu_when_busy=proceed."
    )
