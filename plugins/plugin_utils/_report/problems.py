"""What is wrong in a run, the worst first. What several hosts share is said once, with one fix for all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._diagnosis.commands import PlaybookTarget, command_for
from .._diagnosis.finding import ERROR, SEVERITIES
from .._diagnosis.fixes import Fix, fix_from_data
from .._jobs.result import UNREACHABLE
from .limit import limit_for
from .schema import Report
from .summary import failure_cause

_HOST = "\0"  # stands for the host in a text, so that texts which differ in nothing else compare equal


class Problem(NamedTuple):
    cause: str  # a finding's id, or how a host failed
    severity: str
    message: str
    hosts: Sequence[str]
    evidence: Sequence[str] = ()
    fix: str | None = None
    steps: Fix = ()


def findings(report: Report) -> list[Problem]:
    problems = list(_of_hosts(report))
    for it in report["fleet"]["findings"]:
        steps = fix_from_data(it["fix_steps"])
        problems.append(Problem(it["id"], it["severity"], it["message"], it["hosts"], it["evidence"], it["fix"], steps))
    return sorted(problems, key=lambda problem: (SEVERITIES.index(problem.severity), -len(problem.hosts)))


def failures(report: Report) -> list[Problem]:
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for host, entry in report["hosts"].items():
        if error := entry["error"]:
            if entry["status"] == UNREACHABLE:  # ssh's message names the host
                error = re.sub(f"(?<=host ){re.escape(host)}(?= )", _HOST, error)
            shared[failure_cause(entry), error].append(host)
    return [
        Problem(cause, ERROR, text.replace(_HOST, hosts[0] if len(hosts) == 1 else "HOST"), hosts)
        for (cause, text), hosts in sorted(shared.items(), key=lambda item: (item[0][0], -len(item[1])))
    ]


def _of_hosts(report: Report) -> Iterator[Problem]:
    shared: dict[Problem, dict[str, None]] = defaultdict(dict)
    for host, entry in report["hosts"].items():
        for it in entry["findings"]:
            steps = fix_from_data(it.get("fix_steps", []))
            command = None if steps else it["fix"]  # a result that release 0.1 cached has only the command
            shared[Problem(it["id"], it["severity"], it["message"], (), tuple(it["evidence"]), command, steps)][
                host
            ] = None
    for problem, hosts in shared.items():
        command = command_for(problem.steps, PlaybookTarget(limit_for(hosts), report["inventories"]))
        yield problem._replace(hosts=list(hosts), fix=command or problem.fix)
