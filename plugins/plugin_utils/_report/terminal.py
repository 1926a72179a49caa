"""The summary that ends a run. It stays short for any number of hosts; the report has the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from ...module_utils import _versions
from ...module_utils._model.check import CheckEntry
from .._diagnosis.evidence import line
from .problems import Problem, failures, findings
from .schema import HostEntry, Report
from .text import counted, few_hosts, printable

Value = TypeVar("Value", bound=Hashable)
_HEADINGS = ("HOST", "STATUS", "DRIVER", "CUDA", "CUDNN", "NCCL", "CHANGED", "CHECKS")
_MOST = 40  # findings, and lines of any other section


def summary(report: Report) -> str:
    hosts = report["hosts"]
    problems = findings(report)
    requests = _fold((name, entry["request"]) for name, entry in hosts.items() if entry["request"])
    notes = _fold((name, note) for name, entry in hosts.items() for note in entry["notes"])
    verdicts = _fold((name, entry["verdict"]) for name, entry in hosts.items() if entry["verdict"])
    lists = [
        [f"request: {text}" + (f" ({few_hosts(its)})" if len(requests) > 1 else "") for text, its in requests.items()],
        [f"{text} ({few_hosts(its)})" for text, its in _plan(hosts).items()],
        _table(report),
        _checks(hosts),
        [f"note: {text} ({few_hosts(its)})" for text, its in notes.items()],
        [f"{few_hosts(its)}: {text}" for text, its in verdicts.items()],
        [f"error on {few_hosts(problem.hosts)}: {problem.message}" for problem in failures(report)],
    ]
    sections = [
        *map(_finding, problems[:_MOST]),
        _rest(problems, "more finding"),
        *([*lines[:_MOST], *_rest(lines, "more line")] for lines in lists),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _rest(items: Sequence[object], noun: str) -> list[str]:
    return [f"... and {counted(len(items) - _MOST, noun)} in the report"] if len(items) > _MOST else []


def _finding(problem: Problem) -> list[str]:
    """As rustc prints them."""
    lines = [*problem.evidence, line("on", f"{few_hosts(problem.hosts)} [{problem.cause}]")]
    lines += [line("fix", problem.fix)] if problem.fix else []
    return [f"{problem.severity}: {problem.message}", *(f"  {text}" for text in lines)]


def _fold(pairs: Iterable[tuple[str, Value]]) -> dict[Value, list[str]]:
    """Each distinct value once, with the hosts that have it."""
    groups: dict[Value, dict[str, None]] = defaultdict(dict)
    for host, value in pairs:
        groups[value][host] = None
    return {value: list(hosts) for value, hosts in groups.items()}


def _plan(hosts: Mapping[str, HostEntry]) -> dict[str, list[str]]:
    return _fold(
        (name, f"{row['action']}: {row['component']} {row['version']} from {row['source']}: {row['why']}")
        for name, entry in hosts.items()
        for row in entry["plan"]
    )


def _checks(hosts: Mapping[str, HostEntry]) -> list[str]:
    """Failures first. Checks that were skipped for one reason share a line, and so do the passes of one check."""
    checks = [(name, check) for name, entry in hosts.items() for check in entry["checks"]]
    alike: dict[tuple[str, ...], list[tuple[str, CheckEntry]]] = defaultdict(list)
    for host, check in checks:
        shared = {"failed": (check["name"], check["detail"]), "skipped": (check["detail"],), "passed": (check["name"],)}
        alike[(check["status"], *shared[check["status"]])].append((host, check))
    order = ("failed", "skipped", "passed")
    return [_check_line(key[0], alike[key]) for key in sorted(alike, key=lambda key: order.index(key[0]))]


def _check_line(status: str, alike: Sequence[tuple[str, CheckEntry]]) -> str:
    names = list(dict.fromkeys(check["name"] for _, check in alike))
    details = list(dict.fromkeys(check["detail"] for _, check in alike))
    hosts = few_hosts(list(dict.fromkeys(host for host, _ in alike)))
    return ": ".join([status, _few(names), *(details if len(details) == 1 else [])]) + f" ({hosts})"


def _table(report: Report) -> list[str]:
    headings = [("WOULD CHANGE" if report["check_mode"] and name == "CHANGED" else name) for name in _HEADINGS]
    folded = _fold((name, _cells(entry)) for name, entry in report["hosts"].items())
    rows = [headings, *([few_hosts(hosts, 2), *cells] for cells, hosts in folded.items())]
    rows = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows[:_MOST], strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cells(entry: HostEntry) -> tuple[str, ...]:
    versions = {**entry["versions"], "cuda": _cuda_versions(entry)}
    counts = Counter(check["status"] for check in entry["checks"])
    cells = [
        *(", ".join(versions.get(name, [])) for name in ("driver", "cuda", "cudnn", "nccl")),
        _few(changes(entry)),
        ", ".join(f"{count} {status}" for status, count in sorted(counts.items())),
    ]
    return (entry["status"], *(cell or "-" for cell in cells))


def _cuda_versions(entry: HostEntry) -> list[str]:
    """With the majors that the store's builds are for, so that a host with no toolkit shows one."""
    in_use = entry["versions"].get("cuda", [])
    builds = entry["facts"]["store"]["builds"] if entry["facts"] else []
    majors = {_versions.major(build["cuda"]) for build in builds} - {"", *map(_versions.major, in_use)}
    return [*in_use, *sorted(majors)]


def changes(entry: HostEntry) -> list[str]:
    """In short: the plan's rows where it has any, else the steps' own words."""
    if not entry["changed"]:
        return []
    signs = {"install": "+", "remove": "-"}
    rows = [row for row in entry["plan"] if row["action"] in signs]
    return [f"{signs[row['action']]}{row['component']} {row['version']}" for row in rows] or entry["changes"]


def _few(words: Sequence[str]) -> str:
    return ", ".join(words[:3]) + (f" and {len(words) - 3} more" if len(words) > 3 else "")
