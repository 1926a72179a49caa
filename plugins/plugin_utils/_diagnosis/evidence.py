"""The lines that show why a finding holds, and lists in words."""

from __future__ import annotations

from collections.abc import Iterable


def line(label: str, text: str) -> str:
    return f"{label:<6} {text}"


def listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last
