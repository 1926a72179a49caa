"""A run in figures, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from .._diagnosis.finding import INFO
from .._jobs.result import NOT_ATTEMPTED, UNREACHABLE
from .outcome import left_changed
from .schema import OK, STATUSES, FleetFinding, HostEntry, RunSummary
from .text import counted


def time_of(run: str) -> str:
    """When it began, which its id starts with."""
    return f"{datetime.strptime(run.partition('-')[0], '%Y%m%dT%H%M%SZ').isoformat()}Z"


def failure_cause(entry: HostEntry) -> str:
    return entry["outcome"] if entry["outcome"] in (UNREACHABLE, NOT_ATTEMPTED) else "failed"


def summarise(
    run: str, hosts: Mapping[str, HostEntry], fleet: Sequence[FleetFinding], *, check_mode: bool
) -> RunSummary:
    statuses = Counter(entry["status"] for entry in hosts.values())
    causes = [(failure_cause(entry), name) for name, entry in hosts.items() if entry["error"]]
    causes += [(it["id"], name) for name, entry in hosts.items() for it in entry["findings"] if it["severity"] != INFO]
    causes += [(it["id"], name) for it in fleet for name in it["hosts"]]
    return {
        "run": run,
        "time": time_of(run),
        "jobs": list(dict.fromkeys(entry["job"] for entry in hosts.values() if entry["job"])),
        "check_mode": check_mode,
        "verdict": _verdict(len(hosts) - statuses[OK], len(hosts)),
        "statuses": {status: statuses[status] for status in STATUSES if statuses[status]},
        "outcomes": dict(Counter(entry["outcome"] for entry in hosts.values())),
        "problems": dict(Counter(cause for cause, _ in dict.fromkeys(causes))),
        "left_changed": sum(left_changed(entry, check_mode=check_mode) for entry in hosts.values()),
    }


def _verdict(troubled: int, total: int) -> str:
    if not troubled:
        return f"No problems on {counted(total, 'host')}"
    return f"{troubled:,} of {counted(total, 'host')} {'needs' if troubled == 1 else 'need'} attention"
