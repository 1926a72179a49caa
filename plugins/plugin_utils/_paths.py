"""Paths on the controller that users give."""

from __future__ import annotations

from pathlib import Path

from ..module_utils._errors import GpuFleetError


def controller_path(variable: str, value: str) -> Path:
    try:
        return Path(value).expanduser().absolute()
    except RuntimeError:
        raise GpuFleetError(f"{variable} is {value!r}, but there is no such home. Give another path.") from None
