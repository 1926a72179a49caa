"""The report of a whole run. docs/report.md describes its fields."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_text
from .._diagnosis.finding import ERROR, WARNING, listed
from .._paths import controller_path
from .outcome import blank, reason

SCHEMA = 1


def host_entry(result: Mapping[str, Any] | None, failure: Mapping[str, Any] | None) -> dict[str, Any]:
    """`failure` is what a playbook rescued. It counts when the job could not record one itself."""
    if failure and not (result and result["error"]):
        return {**(result or blank(None)), "status": "error", "error": reason(failure)}
    if result is None:
        return {**blank(None), "status": "error", "error": "Not attempted: the run stopped before this host."}
    return dict(result)


def reason_to_fail(entry: Mapping[str, Any], fail_on: str) -> str | None:
    counted = {"never": (), ERROR: (ERROR,), WARNING: (ERROR, WARNING)}[fail_on]
    ids = [finding["id"] for finding in entry["findings"] if finding["severity"] in counted]
    return entry["error"] or (f"gpu_report_fail_on is {fail_on}, and this host has {listed(ids)}." if ids else None)


def build_report(run: str, hosts: Mapping[str, dict[str, Any]], *, check_mode: bool) -> dict[str, Any]:
    return {"schema": SCHEMA, "run": run, "check_mode": check_mode, "hosts": dict(hosts), "fleet": {"findings": []}}


def write_report(report: Mapping[str, Any], folder: str) -> Path:
    path = controller_path("gpu_report_dir", folder) / "report.json"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_text(str(path), json.dumps(report, indent=1) + "\n")
    except OSError as error:
        raise GpuFleetError(f"Cannot write {path}: {error.strerror}. Set gpu_report_dir to another folder.") from error
    return path
