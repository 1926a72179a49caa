"""What packages require of frameworks, against what is installed."""

from __future__ import annotations

import re

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.extension import Pin
from ...module_utils._model.facts import Facts


def markers_of(environment: EnvironmentFacts, facts: Facts) -> dict[str, str]:
    """What the conditions of requirements are held against."""
    python = environment.get("python_version", "").rstrip("t") or "3"
    return {
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "platform_machine": facts["os"]["architecture"],
        "python_version": python,
        "python_full_version": f"{python}.99",
        "extra": "",
    }


def pins_in_force(environment: EnvironmentFacts, facts: Facts) -> list[Pin]:
    """Without those of extras, and those for other systems and Pythons."""
    host = markers_of(environment, facts)

    def applies(marker: str) -> bool:
        try:
            return not marker or ("extra" not in marker and Marker(marker).evaluate(host))
        except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
            return False

    return [pin for pin in environment.get("pins", ()) if applies(pin["marker"])]


def is_unmet(pin: Pin) -> bool:
    """By release numbers alone: conda, NVIDIA's containers and nightlies add endings to the version that they are."""
    installed = _versions.dotted(_versions.parse(pin["installed"]))
    releases = re.sub(r"(?<=[0-9])(?:\+|\.?(?:a|b|rc|dev|post))[^,]*", "", pin["specifier"])
    try:
        return bool(installed) and not SpecifierSet(releases).contains(installed)
    except InvalidSpecifier:
        return False


def is_for_another_minor(pin: Pin) -> bool:
    """It names one release, and not merely another patch of the installed one."""
    named = re.search(r"(?:==|~=(?=[0-9]+\.[0-9]+\.))([0-9.]+)", pin["specifier"])
    return named is not None and not _versions.agree(_versions.shorten(named[1], 2), pin["installed"])


def wants_newer(pin: Pin) -> bool:
    floors = re.findall(r"(?:==|~=|>=?)([0-9.]+)", pin["specifier"])
    return any(_versions.parse(floor)[:2] > _versions.parse(pin["installed"])[:2] for floor in floors)
