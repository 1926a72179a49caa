"""One host's `gpu_result`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from ...module_utils._model.check import SKIPPED, CheckEntry
from ...module_utils._model.facts import Facts
from .._diagnosis.failed_runs import diagnose_after
from .._findings.commands import PlaybookTarget
from .._findings.finding import ERROR, WARNING, FindingEntry
from .._fixes.choose import IndexFor
from .._machine.connection import reason_of
from .._model.gpu_packages import packages_in
from .._planning.plan import KEEP, PlanEntry

# How the job ended, apart from how healthy the host is.
UNCHANGED, CHANGED, WOULD_CHANGE, TAKEN_BACK = "unchanged", "changed", "would-change", "taken-back"
JOB_FAILED, UNREACHABLE, NOT_ATTEMPTED = "failed", "unreachable", "not-attempted"
NOT_ATTEMPTED_REASON = "Not attempted: the run stopped before this host."
_REBOOTING = ("driver", "rollback", "uninstall")  # the jobs that can tell whether a reboot is needed


class NotRun(TypedDict):
    """A GPU package whose files were only read."""

    environment: str
    package: str
    version: str


class HostResult(TypedDict):
    status: str  # ok, warning, error or unreachable
    job: str | None
    outcome: str
    error: str | None
    request: str
    changed: bool  # also true if the job failed half-way or was rolled back
    changes: list[str]
    notes: list[str]
    facts: Facts | None
    plan: list[PlanEntry]
    findings: list[FindingEntry]
    checks: list[CheckEntry]
    not_run: list[NotRun]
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
        "not_run": [],
        "rollback_run": None,
        "reboot_required": False,
    }


def result_from(registered: Mapping[str, Any]) -> HostResult:
    """What a registered task and the calls before it did on a host, without the keys that Ansible adds."""
    result = blank_result(None)
    if registered.get("failed") or registered.get("unreachable"):  # Ansible may have ended it before it could answer
        record_failure(result, reason_of(registered), is_unreachable=bool(registered.get("unreachable")))
    last = cast("HostResult", {key: registered.get(key, default) for key, default in result.items()})
    return added_up([*registered["earlier"], last]) if registered.get("earlier") else last


def added_up(results: Sequence[HostResult]) -> HostResult:
    """One result for several calls on a host, the oldest first. It has the host's last facts, and all that was done."""
    has_changed = any(it["outcome"] == CHANGED for it in results)
    done = [it for it in results if not (has_changed and it["outcome"] == WOULD_CHANGE)]  # a dry run, then a real one
    failures = [it for it in done if it["error"]]
    acting = [it for it in done if it["job"] not in ("audit", "verify")]
    leader = (failures[:1] or [it for it in done if it["changed"]] or acting or done)[-1]
    total = next((it for it in reversed(results) if it["facts"]), results[-1]).copy()
    total["job"] = leader["job"]
    total["outcome"] = JOB_FAILED if leader["outcome"] == TAKEN_BACK and has_changed else leader["outcome"]
    total["error"] = " Then: ".join(dict.fromkeys(str(it["error"]) for it in failures)) or None
    total["request"] = "; ".join(dict.fromkeys(it["request"] for it in done if it["request"]))
    total["changed"] = any(it["changed"] for it in done)
    total["changes"] = [change for it in done for change in it["changes"]]
    total["notes"] = list(dict.fromkeys(note for it in done for note in it["notes"]))
    total["plan"] = _steps_of(done)
    total["checks"] = _checks_of(done)
    total["not_run"] = _not_run(total["checks"], total["facts"]) if total["facts"] else []
    total["findings"] = list({row["key"]: row for it in results for row in it["findings"]}.values())
    total["rollback_run"] = next((it["rollback_run"] for it in done if it["rollback_run"]), None)
    total["reboot_required"] = next(
        (it["reboot_required"] for it in reversed(acting) if it["job"] in _REBOOTING), False
    )
    total["status"] = leader["status"] if failures else status_of(total["findings"])
    return total


def _checks_of(results: Sequence[HostResult]) -> list[CheckEntry]:
    """A check that ran again replaces the earlier one. A library's is the same check in each generation's folder."""

    def key(check: CheckEntry) -> object:
        return check["name"], None if check["component"] else check["subject"]

    checks: list[CheckEntry] = []
    for result in results:
        again = set(map(key, result["checks"]))
        checks = [*(check for check in checks if key(check) not in again), *result["checks"]]
    return checks


def _steps_of(results: Sequence[HostResult]) -> list[PlanEntry]:
    """A build that one call installs and the next keeps was installed."""
    steps: dict[object, PlanEntry] = {}
    for step in (step for result in results for step in result["plan"]):
        build = step["component"], step["version"], step["cuda"], step["source"], step.get("stack")
        if build not in steps or step["action"] != KEEP:
            steps[build] = step
    return list(steps.values())


def record_failure(result: HostResult, reason: str, *, is_unreachable: bool = False) -> None:
    """The first failure is the job's own. Later ones come from rolling it back, and are appended."""
    if result["error"]:
        result["error"] += f" Then: {reason}"
    else:
        result["error"] = reason
        result["status"], result["outcome"] = (UNREACHABLE, UNREACHABLE) if is_unreachable else (ERROR, JOB_FAILED)


def add_diagnosis(result: HostResult, target: PlaybookTarget, index_for: IndexFor | None = None) -> None:
    facts = result["facts"]
    if facts:
        result["findings"] += [it.entry(target) for it in diagnose_after(result["checks"], facts, index_for)]
        result["notes"] += facts["notes"]
        result["not_run"] = _not_run(result["checks"], facts)
    for check in result["checks"]:
        check.pop("evidence", None)
    if result["status"] == "ok":
        result["status"] = status_of(result["findings"])


def status_of(findings: Sequence[FindingEntry]) -> str:
    severities = {finding["severity"] for finding in findings}
    return next((severity for severity in (ERROR, WARNING) if severity in severities), "ok")


def _not_run(checks: Sequence[CheckEntry], facts: Facts) -> list[NotRun]:
    ran = {(check["subject"], check.get("package")) for check in checks if check["status"] != SKIPPED}
    read = dict.fromkeys((it["path"], its.name, its.version) for it in facts["environments"] for its in packages_in(it))
    return [
        {"environment": path, "package": name, "version": version}
        for path, name, version in read
        if (path, name) not in ran
    ]
