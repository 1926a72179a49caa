"""One host's `gpu_result`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict, cast

from ...module_utils._model.check import CheckEntry
from ...module_utils._model.facts import Facts
from .._diagnosis.commands import PlaybookTarget
from .._diagnosis.diagnose import diagnose
from .._diagnosis.failures import findings_from
from .._diagnosis.finding import ERROR, WARNING, FindingEntry
from .._planning.plan import PlanEntry

# How the job ended, apart from how healthy the host is.
UNCHANGED, CHANGED, WOULD_CHANGE, TAKEN_BACK = "unchanged", "changed", "would-change", "taken-back"
JOB_FAILED, UNREACHABLE, NOT_ATTEMPTED = "failed", "unreachable", "not-attempted"
NOT_ATTEMPTED_REASON = "Not attempted: the run stopped before this host."


class HostResult(TypedDict):
    status: str  # ok, warning, error or unreachable
    job: str | None
    outcome: str
    error: str | None
    request: str
    changed: bool  # also of a job that failed half-way, or was taken back
    changes: list[str]
    notes: list[str]
    facts: Facts | None
    plan: list[PlanEntry]
    findings: list[FindingEntry]
    checks: list[CheckEntry]
    rollback_run: str | None  # gpu_rollback_run, if a rollback was given one
    reboot_required: bool


def blank_result(job: str | None) -> HostResult:
    return {
        "status": "ok",
        "job": job,
        "outcome": UNCHANGED,
        "error": None,
        "request": "",
        "changed": False,
        "changes": [],
        "notes": [],
        "facts": None,
        "plan": [],
        "findings": [],
        "checks": [],
        "rollback_run": None,
        "reboot_required": False,
    }


def result_from(registered: Mapping[str, Any]) -> HostResult:
    """Without the keys that Ansible adds to a task's result, and with those that release 0.1.0 did not have."""
    result = blank_result(None)
    if registered.get("error"):
        result["outcome"] = UNREACHABLE if registered.get("status") == UNREACHABLE else JOB_FAILED
    elif registered.get("changed"):
        result["outcome"] = CHANGED
    if "status" not in registered:  # Ansible ended the task before the job could answer
        record_failure(result, reason_of(registered), is_unreachable=bool(registered.get("unreachable")))
    return cast("HostResult", {key: registered.get(key, default) for key, default in result.items()})


def record_failure(result: HostResult, reason: str, *, is_unreachable: bool = False) -> None:
    """The first failure is the job's. Later ones are those of taking its changes back."""
    if result["error"]:
        result["error"] += f" Then: {reason}"
    else:
        result["error"] = reason
        result["status"], result["outcome"] = (UNREACHABLE, UNREACHABLE) if is_unreachable else (ERROR, JOB_FAILED)


def add_diagnosis(result: HostResult, target: PlaybookTarget) -> None:
    facts = result["facts"]
    if facts:
        findings = diagnose(facts)
        result["findings"] += [
            it.entry(target) for it in (*findings_from(result["checks"], findings, facts), *findings)
        ]
        result["notes"] += facts["notes"]
    severities = {finding["severity"] for finding in result["findings"]}
    if result["status"] == "ok":
        result["status"] = next((severity for severity in (ERROR, WARNING) if severity in severities), "ok")


def reason_of(task: Mapping[str, Any]) -> str:
    """Of a task that failed. Ansible's own failures keep their cause in the module's output."""
    output = (task.get("module_stderr") or task.get("module_stdout") or task.get("stderr") or "")[-400:]
    return " ".join(f"{task.get('msg', 'The task failed.')} {output}".split())
