"""A plan for the driver: what the host is given, and the reason for each choice."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._model.driver import DriverSet
from ..plan import PlanEntry

LEAVE = "leave"  # beside install, keep and remove: there is nothing for the host to do


class DriverEntry(PlanEntry, total=False):
    packages: list[str]  # as NAME=VERSION, or a name where any version will do
    modules: str
    origin: str  # nvidia or distribution


@dataclass
class DriverPlan:
    action: str  # `install` if any part is new
    change: DriverSet | None = None  # None to remove or to leave
    entries: list[DriverEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    request: str = ""
    busy: str | None = None  # the refusal, for as long as the GPUs are in use. A drain may yet free them

    @property
    def needs_repository(self) -> bool:
        """Only the packages from NVIDIA's index have a hash."""
        return bool(self.change and any(package["sha256"] for package in self.change["packages"]))
