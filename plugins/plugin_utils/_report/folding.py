"""What hosts share is said once: the lists that both the terminal and the page show."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

from .._planning.plan import PlanEntry
from .outcome import build_name, changes_label
from .schema import HostEntry, Report
from .text import few

Value = TypeVar("Value", bound=Hashable)
CHECK_STATUSES = ("failed", "skipped", "passed")


class Line(NamedTuple):
    label: str
    text: str
    hosts: list[str]


class Difference(NamedTuple):
    by: str | None
    what: str
    before: str | None
    after: str | None


def fold(pairs: Iterable[tuple[str, Value]]) -> dict[Value, list[str]]:
    """Each distinct value once, with the hosts that have it."""
    groups: dict[Value, dict[str, None]] = defaultdict(dict)
    for host, value in pairs:
        groups[value][host] = None
    return {value: list(hosts) for value, hosts in groups.items()}


def requests(report: Report) -> list[Line]:
    return _lines((name, ("request", it["request"])) for name, it in report["hosts"].items() if it["request"])


def plans(report: Report) -> list[Line]:
    return _lines(
        (name, ("plan", f"{row['action']} {build_name(row)} from {row['source']}: {'; '.join(reasons_for(row))}"))
        for name, entry in report["hosts"].items()
        for row in entry["plan"]
    )


def reasons_for(row: PlanEntry) -> tuple[str, ...]:
    return (row["why"], *([f"packages: {', '.join(row['packages'])}"] if row.get("packages") else []))


def steps(report: Report) -> list[Line]:
    return _lines(
        (name, (changes_label(entry, check_mode=report["check_mode"]), step))
        for name, entry in report["hosts"].items()
        for step in entry["changes"]
    )


def notes(report: Report) -> list[Line]:
    return _lines((name, ("note", note)) for name, entry in report["hosts"].items() for note in entry["notes"])


def _lines(pairs: Iterable[tuple[str, tuple[str, str]]]) -> list[Line]:
    return [Line(label, text, hosts) for (label, text), hosts in fold(pairs).items()]


def checks(report: Report, *, but_those_in_errors: bool = False) -> list[Line]:
    """Failures first. Checks that were skipped for one reason share a line, and so do the passes of one check."""
    alike: dict[tuple[str, ...], list[tuple[str, str, str]]] = defaultdict(list)
    for host, entry in report["hosts"].items():
        for check in entry["checks"]:
            name, status, detail = check["name"], check["status"], check["detail"]
            if not (but_those_in_errors and status == "failed" and is_told(detail, entry["error"])):
                shared = {"failed": (name, detail), "skipped": (detail,), "passed": (name,)}[status]
                alike[(status, *shared)].append((host, name, detail))
    lines = []
    for key in sorted(alike, key=lambda key: CHECK_STATUSES.index(key[0])):
        hosts, names, details = (list(dict.fromkeys(column)) for column in zip(*alike[key], strict=True))
        lines.append(Line(key[0], ": ".join([few(names), *(details if len(details) == 1 else [])]), hosts))
    return lines


def is_told(detail: str, error: str | None) -> bool:
    return bool(error and " ".join(detail.split()) in " ".join(error.split()))


def check_counts(entry: HostEntry) -> dict[str, int]:
    counts = Counter(check["status"] for check in entry["checks"])
    return {status: counts[status] for status in CHECK_STATUSES if counts[status]}


def differences(report: Report) -> dict[Difference, list[str]]:
    """What others did comes first, then what we did, then what follows from it."""
    changes = report["since"]["changes"] if report["since"] else []
    ordered = sorted(changes, key=lambda it: it["by"] or "", reverse=True)
    return fold((it["host"], Difference(it["by"], it["what"], it["before"], it["after"])) for it in ordered)
