"""What is wrong in a run, the worst first. What several hosts share is said once, with one fix for all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._diagnosis.commands import Target, command_for
from .._diagnosis.finding import ERROR, SEVERITIES
from .._diagnosis.fixes import Fix, fix_from_data
from .._jobs.result import NOT_ATTEMPTED
from .schema import Report

_HOST = "\0"  # stands for the host in a text, so that texts which differ in nothing else compare equal


class Problem(NamedTuple):
    cause: str  # a finding's id, or how a host failed
    severity: str
    message: str
    hosts: Sequence[str]
    evidence: Sequence[str] = ()
    fix: str | None = None


def findings(report: Report) -> list[Problem]:
    problems = list(_of_hosts(report))
    problems += [
        Problem(row["id"], row["severity"], row["message"], row["hosts"], row["evidence"], row["fix"])
        for row in report["fleet"]["findings"]
    ]
    return sorted(problems, key=lambda problem: (SEVERITIES.index(problem.severity), -len(problem.hosts)))


def failures(report: Report) -> list[Problem]:
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for host, entry in report["hosts"].items():
        if entry["status"] == "unreachable":
            shared["unreachable", re.sub(f"(?<=host ){re.escape(host)}(?= )", _HOST, entry["error"] or "")].append(host)
        elif entry["error"]:
            shared[NOT_ATTEMPTED if entry["outcome"] == NOT_ATTEMPTED else "failed", entry["error"]].append(host)
    return [
        Problem(cause, ERROR, text.replace(_HOST, hosts[0] if len(hosts) == 1 else "HOST"), hosts)
        for (cause, text), hosts in sorted(shared.items(), key=lambda item: (item[0][0], -len(item[1])))
    ]


def _of_hosts(report: Report) -> Iterator[Problem]:
    shared: dict[tuple[str, str, str, tuple[str, ...], Fix], dict[str, None]] = defaultdict(dict)
    for host, entry in report["hosts"].items():
        for it in entry["findings"]:
            shared[it["id"], it["severity"], it["message"], tuple(it["evidence"]), fix_from_data(it["fix_steps"])][
                host
            ] = None
    for (cause, severity, message, evidence, fix), hosts in shared.items():
        command = command_for(fix, Target(",".join(hosts), report["inventories"]))
        yield Problem(cause, severity, message, list(hosts), evidence, command)
