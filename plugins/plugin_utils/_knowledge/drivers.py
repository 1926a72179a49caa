"""data/driver.yml, typed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._model.driver import OPEN
from ...module_utils._model.facts import Os
from ...module_utils._model.machine import PciDevice
from .tables import table

LONG_TERM = "long-term"
Names = Sequence[str]  # those that one part has had, with {branch} for the driver's


@dataclass(frozen=True)
class Naming:
    """A row of `namings`, which explains the fields."""

    open: Names = ()
    proprietary: Names = ()
    required: Sequence[Names] = ()
    optional: Sequence[Names] = ()
    signed: bool = False
    per_kernel: Mapping[str, str] = field(default_factory=dict)

    def of_modules(self, modules: str) -> Names:
        return self.open if modules == OPEN else self.proprietary


class Support(NamedTuple):
    kind: str  # long-term or production
    ends: str  # 2028-06


class DriverTable(NamedTuple):
    branches: Mapping[int, Support]
    open_by_default_from: int
    last_proprietary: int
    companions: Mapping[str, Names]
    of_any_version: Sequence[str]
    container_toolkit: Sequence[str]
    vgpu_slices: Mapping[str, str]
    on_switched_boards: Sequence[str]
    in_nvlink_racks: Sequence[str]


@cache
def driver_table() -> DriverTable:
    rows = table("driver")
    branches = {branch: Support(**row) for branch, row in rows["branches"].items()}
    lists = {key: rows[key] for key in ("companions", "of_any_version", "container_toolkit")}
    return DriverTable(branches, **rows["modules"], **lists, **rows["devices"])


def family_of(system: Os, manager: str) -> str:
    if manager == "dnf":
        return "rpm"
    return "ubuntu" if "ubuntu" in (system["id"], *system.get("like", ())) else "debian"


def namings(family: str, source: str) -> list[Naming]:
    return [Naming(**row) for row in table("driver")["namings"][family][source]]


def branch_of(version: str) -> int:
    return int(_versions.major(version) or 0)


def support_of(branch: int, today: date) -> Support | None:
    """None for a branch that has ended, or that never had a promise."""
    support = driver_table().branches.get(branch)
    return support if support and f"{today:%Y-%m}" <= support.ends else None


def is_vgpu_slice(device: PciDevice) -> bool:
    ranges = (it.split("-") for it in driver_table().vgpu_slices.get(device["device_id"], "").split())
    return any(ends[0] <= (device["subsystem_id"] or "") <= ends[-1] for ends in ranges)
