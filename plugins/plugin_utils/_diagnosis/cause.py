"""Why something of the machine does not work, before it becomes a finding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._model.machine import ConfigLine
from .finding import ERROR
from .fixes import Fix, shell


class Cause(NamedTuple):
    name: str  # for the finding's key
    text: str  # a clause that can follow a colon
    evidence: Sequence[str] = ()
    fix: Fix = ()
    severity: str = ERROR


def place_of(line: ConfigLine) -> str:
    return f"{line['file']}:{line['line']}"


def comment_out(file: str, first: int, last: int | None = None) -> Fix:
    lines = f"{first},{last}" if last else first
    return shell("sudo", "sed", "--in-place=.bak", f"{lines}s/^/# /", file)
