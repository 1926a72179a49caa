"""NVIDIA's dotted versions, which have anything from one to five parts."""

from __future__ import annotations

import re
from typing import Iterable, Tuple

Version = Tuple[int, ...]

_LEADING_NUMBERS = re.compile(r"[0-9]{1,12}(?:\.[0-9]{1,12})*")


def parse(text: str | None) -> Version:
    """The leading numbers of a version: `8.9.7.29-1+cuda12.2` gives (8, 9, 7, 29). Empty if there are none."""
    found = _LEADING_NUMBERS.match(text or "")
    return tuple(int(part) for part in found.group().split(".")) if found else ()


def dotted(version: Iterable[int]) -> str:
    return ".".join(str(part) for part in version)


def shorten(text: str | None, parts: int) -> str:
    return dotted(parse(text)[:parts])


def major(text: str | None) -> str:
    return shorten(text, 1)


def agree(one: str | None, other: str | None) -> bool:
    """Whether two versions are the same as far as both go, as 9.3.0 and 9.3.0.75 are."""
    pairs = list(zip(parse(one), parse(other)))
    return bool(pairs) and all(left == right for left, right in pairs)
