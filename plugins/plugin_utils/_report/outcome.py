"""One host's outcome, `gpu_result`, from the results of a job's steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


def conclude(job: str, steps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Steps after the first failure did not run, and may hold the results of an earlier job, so they are ignored."""
    result = blank(job)
    for step in steps:
        result["changed"] |= bool(step.get("changed"))
        result["facts"] = step.get("ansible_facts", {}).get("gpufleet", result["facts"])
        result.update({key: step[key] for key in ("request", "plan", "changes", "checks") if key in step})
        result["notes"] += step.get("notes", [])
        if step.get("unreachable") or step.get("failed"):
            return {**result, "status": "unreachable" if step.get("unreachable") else "error", "error": reason(step)}
    return result


def blank(job: str | None) -> dict[str, Any]:
    return {
        "status": "ok",
        "job": job,
        "error": None,
        "request": "",
        "changed": False,
        "changes": [],
        "notes": [],
        "facts": None,
        "plan": [],
        "findings": [],
        "checks": [],
    }


def reason(step: Mapping[str, Any]) -> str:
    """Ansible's own failures keep their cause in the module's output."""
    output = (step.get("module_stderr") or step.get("module_stdout") or "")[-400:]
    return " ".join(f"{step.get('msg', 'The task failed.')} {output}".split())
