"""The report of a whole run, which the terminal, the spreadsheet and the page all show. See docs/report.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._model.check import CheckEntry
from .._diagnosis.evidence import listed
from .._diagnosis.finding import ERROR, WARNING, FindingEntry
from .._jobs.result import NOT_ATTEMPTED, HostResult, blank_result, reason_of, record_failure
from .schema import SCHEMA, FleetFinding, HostEntry, Report
from .skew import fleet_skew
from .usage import versions_in_use


@dataclass(frozen=True)
class Inventory:
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sources: Sequence[str] = ()
    alike: Sequence[str] = ()  # the groups whose hosts should match; by default every one but `all`
    labels: Mapping[str, str] = field(default_factory=dict)

    def compared(self) -> dict[str, Sequence[str]]:
        return {name: hosts for name, hosts in self.groups.items() if name in self.alike or self._by_default(name)}

    def _by_default(self, name: str) -> bool:
        return not self.alike and name != "all"


def host_entry(result: HostResult | None, failure: Mapping[str, Any] | None) -> HostResult:
    """`failure` is the task that a playbook rescued. It counts when the job could not record one itself."""
    entry = result.copy() if result else blank_result(None)
    if failure and not entry["error"]:
        record_failure(entry, reason_of(failure), is_unreachable=bool(failure.get("unreachable")))
    elif result is None:
        record_failure(entry, "Not attempted: the run stopped before this host.")
        entry["outcome"] = NOT_ATTEMPTED
    return entry


def build_report(
    run: str, entries: Mapping[str, HostResult], inventory: Inventory | None = None, *, check_mode: bool
) -> Report:
    inventory = inventory or Inventory()
    groups_of = defaultdict(list)
    for group in sorted(inventory.groups.keys() - {"all", "ungrouped"}):
        for host in inventory.groups[group]:
            groups_of[host].append(group)
    hosts: dict[str, HostEntry] = {
        name: {
            "name": name,
            "groups": groups_of[name],
            "versions": versions_in_use(entry["facts"]),
            "verdict": verdict(entry["checks"]),
            **entry,
        }
        for name, entry in entries.items()
    }
    return {
        "schema": SCHEMA,
        "run": run,
        "check_mode": check_mode,
        "labels": dict(inventory.labels),
        "inventories": list(inventory.sources),
        "fleet": {"findings": fleet_skew(hosts, inventory.compared(), inventory.sources)},
        "hosts": hosts,
    }


def verdict(checks: Sequence[CheckEntry]) -> str | None:
    """What the checks prove. Only a host that computed on its GPUs is verified."""
    on_gpu = {check["status"] for check in checks if check["needs_gpu"]}
    statuses = {check["status"] for check in checks}
    if not checks:
        return None
    if "failed" in statuses:
        return "checks failed"
    if "skipped" in on_gpu:
        return "installed, GPU checks skipped"
    if not on_gpu:
        return "no GPU check ran"
    return "verified, some checks skipped" if "skipped" in statuses else "verified"


def reasons_to_fail(report: Report, fail_on: str) -> dict[str, str]:
    counted = {"never": (), ERROR: (ERROR,), WARNING: (ERROR, WARNING)}[fail_on]
    findings: dict[str, list[FindingEntry | FleetFinding]] = {
        host: list(entry["findings"]) for host, entry in report["hosts"].items()
    }
    for finding in report["fleet"]["findings"]:
        for host in finding["hosts"]:
            findings[host].append(finding)
    reasons = {}
    for host, entry in report["hosts"].items():
        ids = [finding["id"] for finding in findings[host] if finding["severity"] in counted]
        if entry["error"] or ids:
            reasons[host] = entry["error"] or f"gpu_report_fail_on is {fail_on}, and this host has {listed(ids)}."
    return reasons
