"""Writes the report in each of its forms."""

from __future__ import annotations

import json
from pathlib import Path

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_text
from .._paths import controller_path
from .page import page
from .schema import Report
from .spreadsheet import spreadsheet


def as_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


_FORMS = {"report.json": as_json, "report.csv": spreadsheet, "report.html": page}


def write_report(report: Report, folder: str) -> Path:
    """Returns the folder."""
    path = controller_path("gpu_report_dir", folder)
    for name, render in _FORMS.items():
        write_file(path / name, render(report))
    return path


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_text(str(path), text)
    except OSError as error:
        raise GpuFleetError(f"Cannot write {path}: {error.strerror}. Set gpu_report_dir to another folder.") from error
