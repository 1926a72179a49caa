"""One host's outcome, `gpu_result`, from the results of a job's steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from .._diagnosis.diagnose import diagnose
from .._diagnosis.failures import findings_from
from .._diagnosis.finding import ERROR, WARNING
from .._diagnosis.fixes import Target


def conclude(job: str, steps: Sequence[Mapping[str, Any]], target: Target) -> dict[str, Any]:
    result = _merge(job, steps)
    if result["facts"]:
        findings = diagnose(result["facts"], target)
        result["findings"] += map(asdict, [*findings_from(result["checks"], findings, target), *findings])
        result["notes"] += result["facts"]["notes"]
    severities = {finding["severity"] for finding in result["findings"]}
    if result["status"] == "ok":
        result["status"] = next((severity for severity in (ERROR, WARNING) if severity in severities), "ok")
    return result


def _merge(job: str, steps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The first failure is the job's. The steps after it are those that took its changes back."""
    result = blank(job)
    for step in steps:
        result["changed"] |= bool(step.get("changed"))
        result["facts"] = step.get("ansible_facts", {}).get("gpufleet", result["facts"])
        result.update({key: step[key] for key in ("request", "plan") if key in step})
        for key in ("changes", "checks", "notes"):
            result[key] += step.get(key, [])
        if step.get("unreachable") or step.get("failed"):
            if result["error"]:
                result["error"] += f" Then: {reason(step)}"
            else:
                result.update(status="unreachable" if step.get("unreachable") else "error", error=reason(step))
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
