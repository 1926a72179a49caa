"""Questions to data/compatibility.yml. None means that the table does not tell."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils import _versions
from .._specifier import Specifier
from .tables import table


def oldest_driver(cuda: str | None) -> str | None:
    floor: str | None = table("compatibility")["drivers"].get(_versions.major(cuda))
    return floor


def driver_runs(driver: str, cuda: str | None) -> bool | None:
    floor = oldest_driver(cuda)
    return None if floor is None else is_at_least(driver, floor)


def is_at_least(version: str, floor: str) -> bool:
    """As far as `version` goes, so that a driver given as 525 passes for 525.60.13."""
    parts = _versions.parse(version)
    return parts >= _versions.parse(floor)[: len(parts)]


def newest_cuda_for_driver(driver: str) -> str | None:
    return max((major for major in table("compatibility")["drivers"] if driver_runs(driver, major)), default=None)


def lowest_capability(product: str, version: str | None) -> str | None:
    """For `cuda` or `cudnn`. Of a bare major, the lowest that any of its releases supports."""
    return min((row["lowest"] for row in _rows(product, version)), key=_versions.parse, default=None)


def highest_capability_major(cuda: str | None) -> int | None:
    return max((row["highest_major"] for row in _rows("cuda", cuda)), default=None)


def first_cudnn_for(capability: str) -> str | None:
    """None for a GPU that every cuDNN in the table knows, or that none does."""
    first: str | None = table("compatibility")["cudnn_for_capability"].get(_versions.parse(capability)[0])
    return first


def first_cuda_for(capability: str) -> str | None:
    rows = table("compatibility")["cuda"]
    return next((row["from"] for row in rows if row["highest_major"] >= _versions.parse(capability)[0]), None)


def major_in(cuda: str, component: str) -> Specifier:
    major = table("compatibility")["odd_majors"].get(_versions.shorten(cuda, 2), {}).get(component)
    return Specifier.equal(major) if major else Specifier()


def newest_gcc(cuda: str) -> int | None:
    return max((row["gcc"] for row in _rows("cuda", cuda)), default=None)


def is_known(product: str, version: str) -> bool:
    return bool(_rows(product, version))


def last_known(product: str) -> str:
    return str(table("compatibility")[product][-1]["to"])


def cudnn_range(fits: Callable[[Mapping[str, Any]], bool]) -> Specifier:
    """The cuDNN releases whose rows fit. An end of the table that fits stays open: what lies past it is unknown."""
    rows = table("compatibility")["cudnn"]
    fitting = [row for row in rows if fits(row)]
    if not fitting:
        return Specifier()
    floor = Specifier.of(">=", fitting[0]["from"]) if fitting[0] is not rows[0] else Specifier()
    return floor & (Specifier.of("<=", fitting[-1]["to"]) if fitting[-1] is not rows[-1] else Specifier())


def cudnn_parts(version: str) -> list[str]:
    return [
        f"libcudnn_{part}"
        for since, parts in table("compatibility")["cudnn_parts"].items()
        if _versions.major(since) == _versions.major(version) and _versions.parse(since) <= _versions.parse(version)
        for part in parts
    ]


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
