"""A finding says what was found, shows why, and gives the smallest fix as a command to paste."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

ERROR, WARNING, INFO = "error", "warning", "info"
SEVERITIES = (ERROR, WARNING, INFO)


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    subject: str
    message: str
    evidence: list[str]
    fix: str | None


def line(label: str, text: str) -> str:
    return f"{label:<6} {text}"


def listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last
