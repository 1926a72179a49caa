"""One version constraint for all who wish for a library, within what the host and its frameworks allow."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Iterable, Mapping, Sequence

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from .._knowledge import compatibility
from .._knowledge.cudnn_ranges import cudnn_ranges
from .._specifier import Clause, Specifier
from .consumers import Consumer
from .evidence import line
from .other_builds import capabilities_of

Bounds = Mapping[str, Specifier]  # by the words for who sets each
_OPPOSITES = {">=": "<", ">": "<=", "<=": ">", "<": ">=", "!=": "=="}


def name_of(requirement: str) -> str:
    return re.split(r"[\[=<>!~]", requirement)[0]


def specifier_of(requirement: str) -> Specifier:
    """Of pip's, conda's or our own. Endings such as .* and +cu126 say nothing about the release."""
    clauses = []
    for comparison, version in re.findall(r"([=!<>~]=|[=<>])([0-9]+(?:\.[0-9]+)*)", requirement):
        bound = _versions.parse(version)
        if comparison == "~=":
            clauses += [Clause(">=", bound), Clause("==", bound[:-1] or bound)]
        else:
            clauses.append(Clause("==" if comparison == "=" else comparison, bound))
    return Specifier(tuple(clauses))


def for_pip(specifier: Specifier) -> str:
    """pip takes 9.10 for 9.10.0, where we take it for all that start so."""

    def spelt(comparison: str, bound: _versions.Version) -> str:
        if comparison in ("<=", ">") and len(bound) < 3:
            return {"<=": "<", ">": ">="}[comparison] + _versions.dotted((*bound[:-1], bound[-1] + 1))
        return comparison + _versions.dotted(bound) + (".*" if comparison in ("==", "!=") and len(bound) < 4 else "")

    return ",".join(spelt(*clause) for clause in specifier.clauses)


def floor_of(specifier: Specifier) -> _versions.Version:
    return max((it.bound for it in specifier.clauses if it.operator in ("==", ">=", ">")), default=())


def all_of(specifiers: Iterable[Specifier]) -> Specifier:
    return functools.reduce(operator.and_, specifiers, Specifier())


def agreed(wishes: Sequence[Specifier], bounds: Bounds, preferences: Sequence[Specifier] = ()) -> Specifier | None:
    """Of wishes that clash the highest wins, since a later minor serves all that an earlier one did."""
    allowed = all_of(bounds.values())
    possible = [wish for wish in wishes if (wish & allowed).is_satisfiable()]
    if not possible:
        return None
    chosen = Specifier()
    for wish in [*sorted(possible, key=floor_of, reverse=True), *preferences]:
        if (chosen & wish & allowed).is_satisfiable():
            chosen &= wish
    return _shortest(chosen & allowed)


def _shortest(specifier: Specifier) -> Specifier:
    clauses = [it for it in specifier.clauses if it.operator != "==" or it.bound == specifier.pinned]
    for clause in [it for it in reversed(clauses) if it.operator != "=="]:
        others = [it for it in clauses if it != clause]
        if not Specifier((*others, Clause(_OPPOSITES[clause.operator], clause.bound))).is_satisfiable():
            clauses = others
    return Specifier(tuple(clauses))


def cudnn_bounds(major: str, cuda: str, users: Iterable[Consumer], facts: Facts) -> dict[str, Specifier]:
    """What the host allows of that major, and the least that each framework which would load it accepts."""
    driver = facts["driver"]["version"] if facts["driver"] else None
    bounds = cudnn_ranges(_versions.major(cuda), facts["os"]["glibc"], list(capabilities_of(facts)), driver)
    for user in users:
        built = _versions.shorten(user.built_with["cudnn"], 2)
        # One that no cuDNN can serve on this host must not keep the others from theirs.
        floor = Specifier.of(">=", built)
        if "." in built and _versions.major(built) == major and floor not in bounds.values():
            bounds |= {user.title: floor} if (all_of(bounds.values()) & floor).is_satisfiable() else {}
    return bounds


def why_not(name: str, wish: Specifier, bounds: Bounds) -> list[str]:
    """Evidence for a finding that is left without a fix."""
    against = [(who, its) for who, its in bounds.items() if not (its & wish).is_satisfiable()] or bounds.items()
    return [line("no fix", f"it needs {name}{wish}, and {who} takes only {name}{its}") for who, its in against]


def runs_cuda(facts: Facts, cuda: str) -> bool:
    """Whether the driver and all GPUs do, as far as they are known."""
    lowest = compatibility.lowest_capability("cuda", cuda) or "0"
    has_driver = not facts["driver"] or compatibility.driver_runs(facts["driver"]["version"], cuda) is not False
    return has_driver and all(compatibility.is_at_least(it, lowest) for it in capabilities_of(facts))
