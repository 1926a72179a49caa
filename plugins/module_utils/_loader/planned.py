"""The host as a plan would leave it. The planned libraries are not downloaded yet, so they are known by name alone."""

from __future__ import annotations

import os
import re
from typing import Sequence

from .. import _versions
from .._families import family_of, split_name
from .._model.planned import PlannedFile
from .elf import Import
from .view import Image, View

# nvJitLink puts the release into the names of its symbols, which is what makes an older one fail.
_RELEASE_IN_SYMBOL = re.compile(r"__nvJitLink\w+_([0-9]+)_([0-9]+)")


class PlannedView(View):
    """Each row replaces a component's major in a `folder` with the `sonames` of a `version`, or with none."""

    def __init__(self, rows: Sequence[PlannedFile]) -> None:
        super().__init__()
        self._rows: list[PlannedFile] = [{**row, "folder": os.path.realpath(row["folder"])} for row in rows]
        self._planned: dict[str, tuple[Image, PlannedFile]] = {}
        cache = {name: [path for path in paths if not self.is_gone(path)] for name, paths in self.cache.items()}
        for row in self._rows:
            for soname in row["sonames"]:
                path = os.path.join(row["folder"], soname)
                self._planned[path] = Image(path, soname, (), None, "$ORIGIN", False, {}, frozenset()), row
                if row["in_cache"]:
                    others = cache.get(soname, [])
                    cache[soname] = [path, *others] if row["in_cache"] == "first" else [*others, path]
        self.cache = cache

    def planned_version(self, path: str) -> str | None:
        entry = self._planned.get(_in_real_folder(path))
        return entry[1]["version"] if entry else None

    def image(self, path: str) -> Image | None:
        if family_of(os.path.basename(path)) and _in_real_folder(path) in self._planned:
            return self._planned[_in_real_folder(path)][0]
        return None if self._is_replaced(path) else super().image(path)

    def undefined_in(self, image: Image, symbols: Sequence[Import]) -> list[Import]:
        if image.file not in self._planned:
            return super().undefined_in(image, symbols)
        row = self._planned[image.file][1]
        return [symbol for symbol in symbols if not _would_define(row, symbol)]

    def mentions(self, image: Image, pattern: bytes) -> list[str]:
        if image.file not in self._planned:
            return super().mentions(image, pattern)
        stems = (split_name(soname)[0] for soname in self._planned[image.file][1]["sonames"])
        return [stem for stem in stems if re.match(pattern, f"{stem}.so".encode())]

    def is_gone(self, path: str) -> bool:
        """One that is replaced under the same name keeps its place in the cache."""
        return self._is_replaced(path) and not any(os.path.basename(path) in row["sonames"] for row in self._rows)

    def _is_replaced(self, path: str) -> bool:
        name = os.path.basename(path)
        family, major = family_of(name), _versions.major(split_name(name)[1])
        return family is not None and any(
            (row["component"], _versions.major(row["version"])) == (family.component, major)
            and row["folder"] == os.path.dirname(_in_real_folder(path))
            for row in self._rows
        )


def _in_real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _would_define(row: PlannedFile, symbol: Import) -> bool:
    release = _RELEASE_IN_SYMBOL.fullmatch(symbol.name)
    if release:
        needed = tuple(map(int, release.groups()))
        return row["component"] == "nvjitlink" and _versions.parse(row["version"])[:2] >= needed
    return symbol.library is None or symbol.library in row["sonames"]
