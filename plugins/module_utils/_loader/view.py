"""The files as the loader sees them. The model reads the host only through this, and each file only once."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from typing import Mapping, Sequence

from .._files import read_text
from .cache import default_folders, read_cache
from .elf import MACHINES, Elf, ElfError, Import, OtherArchitectureError
from .strings import strings_in

_THE_LOADER = ("ld-linux", "ld64.so")  # it is there before anything asks for it


@dataclass(frozen=True, eq=False)
class Image:
    """One file, under whichever name. The loader too tells files apart by inode."""

    file: str
    soname: str | None
    needed: Sequence[str]
    rpath: str | None
    runpath: str | None
    skips_default_folders: bool
    version_needs: Mapping[str, Sequence[str]]
    versions: frozenset[str]


class View:
    def __init__(self, cache: Mapping[str, Sequence[str]] | None = None, folders: Sequence[str] | None = None) -> None:
        self.cache = read_cache() if cache is None else cache
        self.default_folders = default_folders() if folders is None else folders
        self.preloads = read_text("/etc/ld.so.preload").split()
        self._machine = MACHINES.get(platform.machine())
        self._images: dict[tuple[int, int], Image | None] = {}
        self._needed: dict[str, Sequence[str]] = {}
        self._imports: dict[tuple[Image, tuple[str, ...]], list[Import]] = {}
        self._defines: dict[Image, dict[Import, bool]] = {}
        self._mentions: dict[tuple[Image, bytes], list[str]] = {}

    def planned_version(self, path: str) -> str | None:
        """The version of a library that is not there yet. See planned.py."""
        return None

    def is_gone(self, path: str) -> bool:
        """Whether a plan would take this library away."""
        return False

    def image(self, path: str) -> Image | None:
        """None where the loader goes on to the next place. ElfError where it gives up."""
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        key = status.st_dev, status.st_ino
        if key not in self._images:
            self._images[key] = self._read(path)
        return self._images[key]

    def needed(self, path: str) -> Sequence[str]:
        """Much quicker than `image`, for sifting all of an environment's files. Empty for what is no library."""
        if path not in self._needed:
            try:
                with Elf(path, self._machine) as elf:
                    self._needed[path] = elf.needed
            except (OSError, ValueError, ElfError):
                self._needed[path] = ()
        return self._needed[path]

    def imports(self, image: Image, prefixes: tuple[str, ...]) -> list[Import]:
        if (image, prefixes) not in self._imports:
            with Elf(image.file) as elf:
                self._imports[image, prefixes] = elf.imports(prefixes)
        return self._imports[image, prefixes]

    def undefined_in(self, image: Image, symbols: Sequence[Import]) -> list[Import]:
        known = self._defines.setdefault(image, {})
        unknown = [symbol for symbol in symbols if symbol not in known]
        if unknown:
            with Elf(image.file) as elf:
                known.update({symbol: elf.defines(symbol.name, symbol.version) for symbol in unknown})
        return [symbol for symbol in symbols if not known[symbol]]

    def mentions(self, image: Image, pattern: bytes) -> list[str]:
        if (image, pattern) not in self._mentions:
            self._mentions[image, pattern] = strings_in(image.file, pattern)
        return self._mentions[image, pattern]

    def _read(self, path: str) -> Image | None:
        try:
            with Elf(path, self._machine) as elf:
                rpath = elf.rpath if elf.runpath is None else None  # RUNPATH turns RPATH off
                versions = elf.version_needs(), frozenset(elf.versions().values())
                needed = [name for name in elf.needed if not name.startswith(_THE_LOADER)]
                return Image(path, elf.soname, needed, rpath, elf.runpath, elf.skips_default_folders, *versions)
        except (PermissionError, OtherArchitectureError):
            return None
        except OSError as error:
            raise ElfError(f"it cannot be read ({error.strerror})") from error
