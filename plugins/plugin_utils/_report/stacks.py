"""A host's stacks: what each holds, and what this run planned for it and checked."""

from __future__ import annotations

from collections import defaultdict

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import StackFacts
from .._jobs.result import HostResult
from .schema import StackEntry


def stacks_in(facts: Facts | None) -> dict[str, StackFacts]:
    """The facts of earlier releases have none."""
    return facts.get("stacks", {}) if facts else {}


def stack_entries(result: HostResult) -> dict[str, StackEntry]:
    """Also those that are only planned, or have just been removed."""
    present = stacks_in(result["facts"])
    planned = {row["stack"] for row in result["plan"] if "stack" in row}
    return {name: _entry(name, present.get(name), result) for name in sorted({*present, *planned})}


def _entry(name: str, stack: StackFacts | None, result: HostResult) -> StackEntry:
    return {
        "prefix": stack["prefix"] if stack else None,
        "modulefile": stack["modulefile"] if stack else None,
        "versions": versions_of(stack) if stack else {},
        "plan": [row for row in result["plan"] if row.get("stack") == name],
        "checks": [check for check in result["checks"] if check.get("stack") == name],
    }


def versions_of(stack: StackFacts) -> dict[str, list[str]]:
    """As a host's own are given. Its CUDA is the release of its toolkit's libraries, or else the major."""
    found: dict[str, set[str]] = defaultdict(set)
    releases = {_versions.shorten(build["cuda"], 2) for build in stack["builds"]}
    found["cuda"] = {one for one in releases if not any(other.startswith(f"{one}.") for other in releases)}
    for build in stack["builds"]:
        found[build["component"]].add(_versions.shorten(build["version"], 3))
    return {name: sorted(versions, key=_versions.parse) for name, versions in found.items()}
