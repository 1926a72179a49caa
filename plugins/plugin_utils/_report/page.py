"""report.html: one file with its style, its script and its data. The script writes hosts' text only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...module_utils._families import FAMILIES
from ...module_utils._model.facts import Facts
from .._diagnosis.consumers import consumers_of
from .problems import failures, findings
from .schema import HostEntry, Report
from .terminal import changes
from .text import few_hosts, gpu_names, os_name, printable

_ASSETS = Path(__file__).parent / "assets"
_STATUSES = ("unreachable", "error", "warning", "ok")
_COLUMNS = ("driver", "cuda", "cudnn", "nccl", *(name for name in FAMILIES if name not in ("cudnn", "nccl", "cudart")))


def page(report: Report) -> str:
    style, script = ((_ASSETS / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    data = json.dumps(_view(report), separators=(",", ":")).replace("<", "\\u003c")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    parts = {"policy": policy, "style": style, "script": script, "data": data}
    return (_ASSETS / "page.html").read_text(encoding="utf-8").format_map(parts)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _view(report: Report) -> dict[str, Any]:
    """Hosts that are alike share one entry of `details`, which keeps a large fleet's page small."""
    entries = report["hosts"]
    columns = [name for name in _COLUMNS if any(name in entry["versions"] for entry in entries.values())]
    odd = defaultdict(set)
    for finding in report["fleet"]["findings"]:
        for host in finding["hosts"]:
            odd[host].add(finding["component"])
    details: dict[str, int] = {}
    hosts, rows = {}, defaultdict(list)
    for name, entry in entries.items():
        number = details.setdefault(json.dumps(_details(entry)), len(details))
        hosts[name] = {"details": number, "groups": entry["groups"]}
        facts, versions = entry["facts"], (", ".join(entry["versions"].get(column, ())) for column in columns)
        machine = (os_name(facts), ", ".join(gpu_names(facts))) if facts else ("", "")
        status = "warning" if odd[name] and entry["status"] == "ok" else entry["status"]
        rows[status, (*machine, *versions), tuple(sorted(odd[name]))].append(name)
    ordered = sorted(rows.items(), key=lambda row: (_STATUSES.index(row[0][0]), -len(row[1])))
    counts: Counter[str] = Counter()
    for (status, _, _), its in ordered:
        counts[status] += len(its)
    return {
        "run": report["run"],
        "checkMode": report["check_mode"],
        "labels": report["labels"],
        "counts": counts,
        "columns": ["os", "gpus", *columns],
        "rows": [
            {"status": status, "cells": [*map(printable, cells)], "odd": skewed, "hosts": its, "title": few_hosts(its)}
            for (status, cells, skewed), its in ordered
        ],
        "problems": [{**it._asdict(), "title": few_hosts(it.hosts)} for it in (*failures(report), *findings(report))],
        "hosts": hosts,
        "details": [json.loads(text) for text in details],
    }


def _details(entry: HostEntry) -> dict[str, Any]:
    return {title: rows for title, rows in _sections(entry) if rows}


def _sections(entry: HostEntry) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Each row has a value and, below it, the reason. Two hosts are compared row by row."""
    facts = entry["facts"]
    outcome = {"status": entry["status"], "verdict": entry["verdict"], "error": entry["error"]}
    outcome |= {"request": entry["request"], "changed": ", ".join(changes(entry))}
    yield "Outcome", {name: [value] for name, value in outcome.items() if value}
    yield "Findings", {f"{it['id']} {it['subject']}": [it["message"], it["fix"] or ""] for it in entry["findings"]}
    if facts:
        yield "Machine", _machine(facts)
        for consumer in consumers_of(facts):
            title = f"{consumer.framework['name']} in {consumer.subject}" if consumer.framework else consumer.subject
            built = ", ".join(f"{name} {version}" for name, version in consumer.built_with.items() if version)
            about = (
                {"version": [consumer.framework["version"], built and f"built with {built}"]}
                if consumer.framework
                else {}
            )
            loads = {
                soname: [load["version"] or "found", consumer.why_loaded(load), *consumer.why_searched(load["entry"])]
                if load["path"] is not None
                else ["not found"]
                for soname, load in consumer.loads.items()
            }
            yield title or "Programs that use the system's libraries", {**about, **loads}
        yield (
            "Libraries",
            {it["path"]: [it["version"] or "unknown", f"from {it['origin']}"] for it in facts["libraries"]},
        )
    yield (
        "Plan",
        {f"{it['component']} {it['version']}": [f"{it['action']} ({it['source']})", it["why"]] for it in entry["plan"]},
    )
    yield "Checks", {it["name"]: [it["status"], it["detail"]] for it in entry["checks"]}
    yield "Notes", {str(number): [note] for number, note in enumerate(entry["notes"], 1)}


def _machine(facts: Facts) -> dict[str, list[str]]:
    return {
        "OS": [os_name(facts), f"{facts['os']['architecture']}, glibc {facts['os']['glibc']}"],
        "driver": [facts["driver"]["version"] if facts["driver"] else "none"],
        "GPUs": [", ".join(gpu_names(facts)) or "none"],
        **{it["path"]: [f"CUDA {it['version']}", "the default" if it["default"] else ""] for it in facts["toolkits"]},
    }
