"""For gpu_outcome: a host's result from the registered results of tasks in a user's own play."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._cached_facts import completed
from .._diagnosis.commands import PlaybookTarget
from .result import CHANGED, UNCHANGED, WOULD_CHANGE, HostResult, add_diagnosis, blank_result, reason_of, record_failure


def conclude(
    job: str, steps: Sequence[Mapping[str, Any]], target: PlaybookTarget, *, check_mode: bool = False
) -> HostResult:
    result = blank_result(job)
    for step in steps:
        result["changed"] |= bool(step.get("changed"))
        if "gpufleet" in step.get("ansible_facts", {}):
            result["facts"] = completed(step["ansible_facts"]["gpufleet"])
        result["request"], result["plan"] = step.get("request", result["request"]), step.get("plan", result["plan"])
        result["changes"] += step.get("changes", [])
        result["checks"] += step.get("checks", [])
        result["notes"] += step.get("notes", [])
        if step.get("unreachable") or step.get("failed"):
            record_failure(result, reason_of(step), is_unreachable=bool(step.get("unreachable")))
    if result["changed"] and result["outcome"] == UNCHANGED:
        result["outcome"] = WOULD_CHANGE if check_mode else CHANGED
    add_diagnosis(result, target)
    return result
