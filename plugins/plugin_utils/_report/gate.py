"""Which hosts make the run exit non-zero."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from .._converters import choice, strings
from .._diagnosis.evidence import listed
from .._diagnosis.finding import ERROR, WARNING
from .schema import Report

NEVER, CHANGE = "never", "change"


def conditions(name: str, value: Any) -> list[str]:
    return [choice(NEVER, ERROR, WARNING, CHANGE)(name, word) for word in strings(name, value)]


def stopped_at_the_gate(report: Report, fail_on: Collection[str]) -> dict[str, str]:
    """The reason for each host whose job did not fail, and that gpu_report_fail_on fails all the same."""
    counted = (ERROR, WARNING) if WARNING in fail_on else (ERROR,) if ERROR in fail_on else ()
    in_fleet = defaultdict(list)
    for finding in report["fleet"]["findings"]:
        for host in finding["hosts"]:
            in_fleet[host].append(finding)
    reasons = {}
    for host, entry in report["hosts"].items():
        causes = [it["id"] for it in (*entry["findings"], *in_fleet[host]) if it["severity"] in counted]
        if CHANGE in fail_on and entry["changed"]:
            causes.append(f"a change ({entry['headline']})")
        if causes and not entry["error"]:
            reasons[host] = f"gpu_report_fail_on is {', '.join(fail_on)}, and this host has {listed(causes)}."
    return reasons


def reasons_to_fail(report: Report, fail_on: Collection[str]) -> dict[str, str]:
    failed = {host: entry["error"] for host, entry in report["hosts"].items() if entry["error"]}
    return failed | stopped_at_the_gate(report, fail_on)
