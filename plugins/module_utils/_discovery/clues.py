"""Reads a framework's files for what they tell of its build. frameworks.yml explains the kinds of clue."""

from __future__ import annotations

import os
import re
from typing import Mapping, Sequence

from .._files import read_text
from .._loader.elf import Elf, ElfError
from .._loader.fatbin import architectures_in
from .._loader.recipes import matches
from .._loader.strings import strings_in
from .distributions import Distribution
from .identity import library_version

Clue = Mapping[str, str]

_STRINGS = {
    "strings": rb"libcu[a-zA-Z]+\.so\.[0-9]+",
    "listed": rb"sm_[0-9]+[af]?(?: (?:sm|compute)_[0-9]+[af]?)*",
}


class Clues:
    """Of one distribution. Several clues lie in one file, which is read once."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        self._texts: dict[tuple[str, str], str] = {("metadata", ""): distribution.metadata()}

    def answer(self, clues: Sequence[Clue]) -> str | None:
        """The groups of the first clue that matches, joined with dots."""
        for clue in clues:
            found = re.search(clue.get("pattern", "(.+)"), self.text(clue), re.MULTILINE)
            if found:
                return ".".join(filter(None, found.groups())) or found.group()
        return None

    def text(self, clue: Clue) -> str:
        kind, pattern = clue["read"], clue.get("path", "")
        if (kind, pattern) not in self._texts:
            paths = matches(self._distribution.site, pattern)
            try:
                self._texts[kind, pattern] = _read(kind, paths[0]) if paths else ""
            except (OSError, ElfError):
                self._texts[kind, pattern] = ""
        return self._texts[kind, pattern]


def _read(kind: str, path: str) -> str:
    if kind == "text":
        return read_text(path, 1 << 18)
    if kind == "name":
        return os.path.basename(path)
    if kind == "version":
        return library_version(path) or ""
    if kind == "code":
        return " ".join(architectures_in(path))
    if kind in _STRINGS:
        return "\n".join(sorted(strings_in(path, _STRINGS[kind]), key=len, reverse=True))
    with Elf(path) as elf:
        return "\n".join(elf.needed)
