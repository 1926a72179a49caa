"""Writes the report in each of its forms."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_bytes, replace_text
from .metrics import metrics
from .page import page
from .schema import Report
from .spreadsheet import spreadsheet


def as_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


_FORMS = {"report.json": as_json, "report.csv": spreadsheet, "report.html": page, "report.prom": metrics}


def write_report(report: Report, folder: Path) -> None:
    for name, render in _FORMS.items():
        write_file(folder / name, render(report))


def write_file(path: Path, content: str | bytes) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            replace_bytes(str(path), content)
        else:
            replace_text(str(path), content)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GpuFleetError(f"Cannot write {path}: {error.strerror}. Set gpu_report_dir to another folder.") from error
