"""The summary that ends a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...module_utils import _versions
from .._diagnosis.finding import SEVERITIES, line
from .._diagnosis.fixes import Target

Entry = Mapping[str, Any]
_LIMIT = "\0"
_HEADINGS = ("HOST", "STATUS", "DRIVER", "CUDA", "CUDNN", "CHANGED", "CHECKS")


def summary(report: Entry) -> str:
    hosts: Mapping[str, Entry] = report["hosts"]
    headings = [("WOULD CHANGE" if report["check_mode"] and name == "CHANGED" else name) for name in _HEADINGS]
    rows = _fold((name, _cells(entry)) for name, entry in hosts.items())
    requests = _fold((name, entry["request"]) for name, entry in hosts.items() if entry["request"])
    checks = _fold((name, _check_line(check)) for name, entry in hosts.items() for check in entry["checks"])
    notes = _fold((name, note) for name, entry in hosts.items() for note in entry["notes"])
    errors = _fold((name, entry["error"]) for name, entry in hosts.items() if entry["error"])
    sections = [
        *_findings(hosts),
        [f"request: {text}" + (f" ({names})" if len(requests) > 1 else "") for text, names in requests.items()],
        _table([headings, *([names, *cells] for cells, names in rows.items())]),
        [f"{text} ({names})" for text, names in checks.items()],
        [f"note: {text} ({names})" for text, names in notes.items()],
        [f"error on {names}: {text}" for text, names in errors.items()],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _findings(hosts: Mapping[str, Entry]) -> list[list[str]]:
    """As rustc prints them, the worst first. One that several hosts share is printed once, with a fix for all."""
    shared: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for host, entry in hosts.items():
        for finding in entry["findings"]:
            fix = (finding["fix"] or "").replace(Target(host).limit, _LIMIT)
            shared[(finding["severity"], finding["message"], finding["id"], fix, *finding["evidence"])].append(host)
    blocks = []
    for severity, message, name, fix, *evidence in sorted(shared, key=lambda key: SEVERITIES.index(key[0])):
        its_hosts = shared[(severity, message, name, fix, *evidence)]
        lines = [*evidence, line("on", f"{_few(its_hosts)} [{name}]")]
        lines += [line("fix", fix.replace(_LIMIT, Target(",".join(its_hosts)).limit))] if fix else []
        blocks.append([f"{severity}: {message}", *(f"  {text}" for text in lines)])
    return blocks


def _few(hosts: Sequence[str]) -> str:
    return ", ".join(hosts) if len(hosts) <= 3 else f"{hosts[0]} and {len(hosts) - 1} more"


def printable(text: str) -> str:
    """Text from a host must not move the cursor or forge a line."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _fold(pairs: Iterable[tuple[str, Any]]) -> dict[Any, str]:
    """Each distinct value once, with the hosts that have it."""
    groups = defaultdict(list)
    for host, value in pairs:
        groups[value].append(host)
    return {value: _few(hosts) for value, hosts in groups.items()}


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cells(entry: Entry) -> tuple[str, ...]:
    facts = entry["facts"]
    if facts is None:
        return (entry["status"], *"-----")
    counts = Counter(check["status"] for check in entry["checks"])
    return (
        entry["status"],
        (facts["driver"] or {}).get("version", "-"),
        _listed(_cuda_versions(facts)),
        _listed(row["version"] for row in facts["libraries"] if row["component"] == "cudnn" and _is_in_use(row)),
        _changes(entry),
        _listed(f"{count} {status}" for status, count in sorted(counts.items())),
    )


def _is_in_use(library: Entry) -> bool:
    return bool(library["on_loader_path"] or library["origin"] == "store")


def _cuda_versions(facts: Entry) -> list[str]:
    toolkits = sorted(facts["toolkits"], key=lambda toolkit: not toolkit["default"])
    in_toolkits = [toolkit["version"] for toolkit in toolkits]
    in_store = [_versions.major(build["cuda"]) for build in facts["store"]["builds"]]
    return in_toolkits + [major for major in in_store if major not in map(_versions.major, in_toolkits)]


def _changes(entry: Entry) -> str:
    if not entry["changed"]:
        return "-"
    signs = {"install": "+", "remove": "-"}
    steps = [
        f"{signs[row['action']]}{row['component']} {row['version']}" for row in entry["plan"] if row["action"] in signs
    ]
    changes = steps or entry["changes"]
    return ", ".join(changes[:3]) + (f" and {len(changes) - 3} more" if len(changes) > 3 else "")


def _check_line(check: Entry) -> str:
    return f"{check['status']}: {check['name']}: {check['detail']}"


def _listed(values: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values))) or "-"
