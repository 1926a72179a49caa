"""The report of a whole run. All is decided here, and the five outputs only show it. See docs/report.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._diagnosis.finding import WARNING
from .._jobs.result import (
    CHANGED,
    JOB_FAILED,
    NOT_ATTEMPTED,
    UNCHANGED,
    UNREACHABLE,
    WOULD_CHANGE,
    HostResult,
    blank_result,
    reason_of,
    record_failure,
)
from .memory import Memory, blank_memory, last_change, since
from .outcome import headline, verdict
from .rollback import refusal_of_unknown_run
from .schema import OK, SCHEMA, HostEntry, Report
from .skew import fleet_skew
from .summary import summarise, time_of
from .usage import versions_in_use


@dataclass(frozen=True)
class Inventory:
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sources: Sequence[str] = ()
    alike: Sequence[str] = ()  # the groups whose hosts should match; by default every one but `all`
    labels: Mapping[str, str] = field(default_factory=dict)
    pending: Sequence[str] = ()  # hosts whose batch is still to come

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


def with_later_fields(result: HostResult, *, check_mode: bool) -> HostResult:
    """A result of release 0.1, from a fact cache or an old report, lacks them."""
    if "outcome" in result:
        return result
    whole = blank_result(None) | result
    if whole["error"]:
        whole["outcome"] = UNREACHABLE if whole["status"] == UNREACHABLE else JOB_FAILED
    else:
        whole["outcome"] = (WOULD_CHANGE if check_mode else CHANGED) if whole["changed"] else UNCHANGED
    whole["findings"] = [{**it, "key": f"{it['id']} {it['subject']}", "fix_steps": []} for it in whole["findings"]]
    return whole


def build_report(
    run: str,
    results: Mapping[str, HostResult],
    inventory: Inventory | None = None,
    *,
    check_mode: bool,
    memory: Memory | None = None,
) -> Report:
    inventory, memory = inventory or Inventory(), memory or blank_memory()
    earlier = [it for it in memory["runs"] if it["run"] != run]
    results = {name: with_later_fields(result, check_mode=check_mode) for name, result in results.items()}
    hosts = _entries(results, inventory, refusal_of_unknown_run(results, earlier))
    skew = fleet_skew(hosts, inventory.compared(), inventory.sources)
    for name in {name for finding in skew for name in finding["hosts"]}:
        if hosts[name]["status"] == OK:
            hosts[name]["status"] = WARNING
    summary = summarise(run, hosts, skew, check_mode=check_mode)
    return {
        "schema": SCHEMA,
        "run": run,
        "time": time_of(run),
        "check_mode": check_mode,
        "labels": dict(inventory.labels),
        "inventories": list(inventory.sources),
        "summary": summary,
        "pending": list(inventory.pending),
        "last_change": last_change(memory, summary),
        "since": since(memory, run, hosts, check_mode=check_mode),
        "history": earlier,
        "fleet": {"findings": skew},
        "hosts": hosts,
    }


def _entries(results: Mapping[str, HostResult], inventory: Inventory, refusal: str | None) -> dict[str, HostEntry]:
    groups_of = defaultdict(list)
    for group in sorted(inventory.groups.keys() - {"all", "ungrouped"}):
        for host in inventory.groups[group]:
            groups_of[host].append(group)
    entries: dict[str, HostEntry] = {}
    for name, result in results.items():
        its = result.copy()
        if refusal and not its["error"]:
            record_failure(its, refusal)
        entries[name] = {
            "name": name,
            "groups": groups_of[name],
            "versions": versions_in_use(its["facts"]),
            "verdict": verdict(its),
            "headline": headline(its),
            **its,
        }
    return entries
