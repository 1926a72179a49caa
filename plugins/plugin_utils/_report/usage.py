"""Which copy of each component is in use on a host, and by whom."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._families import family_of, split_name
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import Load, MissingLoad
from .._diagnosis.consumers import Consumer, consumers_of


class Use(NamedTuple):
    consumer: Consumer
    component: str
    version: str  # of three parts at most: some copies tell their build number, and some do not
    copy: Load | Library
    load: Load | None  # the same, if the consumer was traced to it


def uses(facts: Facts) -> Iterator[Use]:
    for consumer in consumers_of(facts):
        copies: dict[str, Load | MissingLoad | Library] = dict(consumer.loads)
        if consumer.subject is None:  # a rootless store is on no search path, and is still what jobs are given
            offered = (row for row in facts["libraries"] if row["on_loader_path"] or row["origin"] == "store")
            copies = {**{row["soname"]: row for row in offered}, **copies}
        for soname, copy in copies.items():
            component = component_with_main_library(soname)
            if component and copy["path"] is not None and copy["version"]:
                yield Use(consumer, component, _versions.shorten(copy["version"], 3), copy, consumer.files.get(soname))


def versions_in_use(facts: Facts | None) -> dict[str, list[str]]:
    """For the driver, CUDA and each component, the oldest first. What the host lacks has no key."""
    if not facts:
        return {}
    found: dict[str, set[str]] = defaultdict(set)
    if facts["driver"]:
        found["driver"].add(facts["driver"]["version"])
    for toolkit in facts["toolkits"]:
        if toolkit["version"]:
            found["cuda"].add(_versions.shorten(toolkit["version"], 2))
    for use in uses(facts):
        found[use.component].add(use.version)
        if use.component == "cudart":
            found["cuda"].add(_versions.shorten(use.version, 2))
    return {name: _distinct(versions) for name, versions in found.items()}


def _distinct(versions: set[str]) -> list[str]:
    """A copy that tells only its major is no further version beside one that tells more."""
    fullest = (one for one in versions if not any(other.startswith(f"{one}.") for other in versions))
    return sorted(fullest, key=_versions.parse)


@cache
def component_with_main_library(soname: str) -> str | None:
    family = family_of(soname)
    return family.component if family and split_name(soname)[0] == family.stem else None
