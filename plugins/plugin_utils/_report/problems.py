"""What is wrong in a run, the worst first. What several hosts share is said once, with one fix for all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._diagnosis.consumers import Row
from .._diagnosis.finding import ERROR, SEVERITIES
from .._diagnosis.fixes import Target
from .model import NOT_ATTEMPTED

_HOST = "\0"  # stands for the host in a text, so that texts which differ in nothing else compare equal


class Problem(NamedTuple):
    cause: str  # a finding's id, or how a host failed
    severity: str
    message: str
    hosts: Sequence[str]
    evidence: Sequence[str] = ()
    fix: str | None = None


def findings(report: Row) -> list[Problem]:
    problems = list(_of_hosts(report["hosts"]))
    problems += [
        Problem(row["id"], row["severity"], row["message"], row["hosts"], row["evidence"], row["fix"])
        for row in report["fleet"]["findings"]
    ]
    return sorted(problems, key=lambda problem: (SEVERITIES.index(problem.severity), -len(problem.hosts)))


def failures(report: Row) -> list[Problem]:
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for host, entry in report["hosts"].items():
        if entry["status"] == "unreachable":
            shared["unreachable", re.sub(f"(?<=host ){re.escape(host)}(?= )", _HOST, entry["error"])].append(host)
        elif entry["error"]:
            shared["not-attempted" if entry["error"] == NOT_ATTEMPTED else "failed", entry["error"]].append(host)
    return [
        Problem(cause, ERROR, text.replace(_HOST, hosts[0] if len(hosts) == 1 else "HOST"), hosts)
        for (cause, text), hosts in sorted(shared.items(), key=lambda item: (item[0][0], -len(item[1])))
    ]


def _of_hosts(hosts: Mapping[str, Row]) -> Iterator[Problem]:
    shared: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for host, entry in hosts.items():
        for row in entry["findings"]:
            fix = (row["fix"] or "").replace(Target(host).limit, _HOST)
            shared[(row["id"], row["severity"], row["message"], fix, *row["evidence"])][host] = None
    for (cause, severity, message, fix, *evidence), its in shared.items():
        yield Problem(cause, severity, message, list(its), evidence, fix.replace(_HOST, Target(",".join(its)).limit))
