"""Questions to data/compatibility.yml. None means that the table does not tell."""

from __future__ import annotations

from typing import Any

from ...module_utils import _versions
from .._specifier import Specifier
from .tables import table


def oldest_driver(cuda: str | None) -> str | None:
    floor: str | None = table("compatibility")["drivers"].get(_versions.major(cuda))
    return floor


def driver_runs(driver: str, cuda: str | None) -> bool | None:
    floor = oldest_driver(cuda)
    return None if floor is None else _versions.parse(driver) >= _versions.parse(floor)


def newest_cuda_for_driver(driver: str) -> str | None:
    return max((major for major in table("compatibility")["drivers"] if driver_runs(driver, major)), default=None)


def lowest_capability(product: str, version: str | None) -> str | None:
    """For `cuda` or `cudnn`. Of a bare major, the lowest that any of its releases supports."""
    return min((row["lowest"] for row in _rows(product, version)), key=_versions.parse, default=None)


def highest_capability_major(cuda: str | None) -> int | None:
    return max((row["highest_major"] for row in _rows("cuda", cuda)), default=None)


def newest_for_capability(product: str, capability: str) -> str | None:
    rows = table("compatibility")[product]
    return next(
        (row["to"] for row in rows[::-1] if _versions.parse(row["lowest"]) <= _versions.parse(capability)), None
    )


def _rows(product: str, version: str | None) -> list[dict[str, Any]]:
    if not version:
        return []
    return [
        row
        for row in table("compatibility")[product]
        if (Specifier.of(">=", row["from"]) & Specifier.of("<=", row["to"])).may_allow(_versions.shorten(version, 2))
    ]
