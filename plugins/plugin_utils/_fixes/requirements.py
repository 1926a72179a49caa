"""Parses packages' requirements, and checks them against what is installed."""

import functools
import operator
import re
from collections.abc import Iterable

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts, Pin
from ...module_utils._model.facts import Facts
from .._knowledge.specifier import Clause, Specifier


def name_of(requirement: str) -> str:
    return canonicalize_name(_parsed(requirement).name)


def clauses_of(requirement: str) -> list[tuple[str, str]]:
    """Its comparisons, each with its version, in the order in which they are written."""
    clauses = [(it.operator, it.version) for it in _parsed(requirement).specifier]
    return sorted(clauses, key=lambda clause: requirement.replace(" ", "").find("".join(clause)))


def is_exact(requirement: str) -> bool:
    return [(comparison, "*" in version) for comparison, version in clauses_of(requirement)] == [("==", False)]


@functools.lru_cache(maxsize=4096)
def _parsed(requirement: str) -> Requirement:
    """Also accepts a bare specifier and conda's NAME=VERSION. An invalid requirement sets no constraint."""
    named = requirement if requirement[:1].isalnum() else f"unnamed{requirement}"
    try:
        return Requirement(re.sub(r"(?<![=!<>~])=(?!=)", "==", named))
    except InvalidRequirement:
        return Requirement("unnamed")


def specifier_of(requirement: str) -> Specifier:
    """Endings such as .* and +cu126 say nothing about the release."""
    clauses = []
    for comparison, version in clauses_of(requirement):
        bound = _versions.parse(version)
        if comparison == "~=":
            clauses += [Clause(">=", bound), Clause("==", bound[:-1])]
        elif bound:
            clauses.append(Clause(comparison[:2], bound))
    return Specifier(tuple(clauses))


def floor_of(specifier: Specifier) -> _versions.Version:
    return max((it.bound for it in specifier.clauses if it.operator in ("==", ">=", ">")), default=())


def all_of(specifiers: Iterable[Specifier]) -> Specifier:
    return functools.reduce(operator.and_, specifiers, Specifier())


def markers_of(environment: EnvironmentFacts, facts: Facts) -> dict[str, str]:
    """The values for evaluating the environment markers of requirements."""
    python = environment["python_version"].rstrip("t") or "3"
    return {
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "platform_machine": facts["os"]["architecture"],
        "python_version": python,
        "python_full_version": f"{python}.99",
        "extra": "",
    }


def pins_of(package: str, version: str, requires: Iterable[str]) -> list[Pin]:
    """From its Requires-Dist lines. What is installed is left open."""
    return [
        {
            "package": package,
            "version": version,
            "requires": canonicalize_name(it.name),
            "specifier": str(it.specifier),
            "marker": str(it.marker or ""),
            "installed": None,
        }
        for it in map(_parsed, requires)
    ]


def pins_in_force(environment: EnvironmentFacts, facts: Facts) -> list[Pin]:
    """Leaves out the pins for extras, and those for other systems and Pythons."""
    return [
        pin
        for pin in environment["pins"]
        if "extra" not in pin["marker"] and applies(pin["marker"], environment, facts)
    ]


def applies(marker: str, environment: EnvironmentFacts, facts: Facts, extra: str = "") -> bool:
    try:
        return not marker or Marker(marker).evaluate({**markers_of(environment, facts), "extra": extra})
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
        return False


def is_unmet(pin: Pin) -> bool:
    """Compares release numbers only, since conda, NVIDIA's containers and nightlies add suffixes to versions."""
    installed = _versions.dotted(_versions.parse(pin["installed"]))
    releases = [
        f"{comparison}{_versions.dotted(_versions.parse(version))}{'.*' if version.endswith('.*') else ''}"
        for comparison, version in clauses_of(pin["specifier"])
    ]
    try:
        return bool(installed) and not SpecifierSet(",".join(releases)).contains(installed)
    except InvalidSpecifier:
        return False


def is_over(pin: Pin) -> bool:
    """Whether a later release of the same major is installed than the pin allows."""
    floor, installed = floor_of(specifier_of(pin["specifier"])), _versions.parse(pin["installed"])
    return is_unmet(pin) and floor[:1] == installed[:1] and installed > floor


def is_for_another_minor(pin: Pin) -> bool:
    """Whether the pin names one release, of another minor than the installed one."""
    named = (it for how, it in clauses_of(pin["specifier"]) if how == "==" or (how == "~=" and it.count(".") > 1))
    return any(not _versions.agree(_versions.shorten(it, 2), pin["installed"]) for it in named)


def wants_newer(pin: Pin) -> bool:
    return floor_of(specifier_of(pin["specifier"]))[:2] > _versions.parse(pin["installed"])[:2]
