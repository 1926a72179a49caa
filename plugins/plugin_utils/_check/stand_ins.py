"""Small ELF files that stand in for libraries that are not at hand: a wheel's large ones, and those of another host.

A stand-in has what the discovery reads of a library, and no code. So the discovery needs no second way to look.
"""

from __future__ import annotations

import json
import os
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._loader.cache import CACHE_FLAGS, NEW_MAGIC
from ...module_utils._loader.elf import MACHINES, Import
from ...module_utils._loader.embedded import section
from ...module_utils._loader.view import Image, View
from ...module_utils._system.files import open_regular

_SYMBOLS = ".stand_in"  # the section that has `defines` and `imports`, as JSON
_DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 5, 14, 15, 29
_HEADERS = 64 + 2 * 56
_FAT_BINARY, _ONE_ARCHITECTURE_ONLY = 0xBA55ED50, 1 << 20


@dataclass(frozen=True)
class StandIn:
    soname: str
    needed: Sequence[str] = ()
    rpath: str | None = None
    runpath: str | None = None
    mentions: Sequence[str] = ()  # the names that it opens at run time
    architectures: Sequence[str] = ()
    defines: str = "(?!__nvJitLink)"  # a pattern for its symbols. What is not known to be missing counts as there
    imports: Sequence[tuple[str, str]] = ()  # each a symbol, and the library that must define it

    def as_elf(self, architecture: str) -> bytes:
        names = [*((_DT_NEEDED, name) for name in self.needed), (_DT_SONAME, self.soname)]
        names += [(tag, path) for tag, path in ((_DT_RPATH, self.rpath), (_DT_RUNPATH, self.runpath)) if path]
        strings, dynamic = b"\0", struct.pack("<qQ", _DT_STRTAB, _HEADERS)
        for tag, name in names:
            dynamic += struct.pack("<qQ", tag, len(strings))
            strings += os.fsencode(name) + b"\0"
        sections = {
            ".dynstr": strings,
            ".dynamic": dynamic + bytes(16),
            ".rodata": os.fsencode("\0".join(self.mentions)),
            ".nv_fatbin": _fat_binary(self.architectures),
            _SYMBOLS: json.dumps([self.defines, self.imports]).encode(),
            ".shstrtab": b"",
        }
        sections[".shstrtab"] = titles = "".join(f"{title}\0" for title in sections).encode()
        body, table = b"", b""
        for title, data in sections.items():
            table += struct.pack("<I20xQQ24x", titles.index(f"{title}\0".encode()), _HEADERS + len(body), len(data))
            body += data
        end, count, machine = _HEADERS + len(body), len(sections), MACHINES.get(architecture, 0)
        header = struct.pack(
            "<16sHHI8xQQ4x6H", b"\x7fELF\2\1\1", 3, machine, 1, 64, end, 64, 56, 2, 64, count, count - 1
        )
        loaded = struct.pack("<I4xQQ8xQ16x", 1, 0, 0, end)
        linked = struct.pack("<I4xQ16xQ16x", 2, _HEADERS + len(strings), len(sections[".dynamic"]))
        return header + loaded + linked + body + table


def _fat_binary(architectures: Sequence[str]) -> bytes:
    entries = b""
    for kind, number, suffix in re.findall(r"(sm|compute)_([0-9]+)([af]?)", " ".join(architectures)):
        flags = _ONE_ARCHITECTURE_ONLY if suffix == "a" else 0
        entries += struct.pack("<H2xIQ12xI8xQ", 2 if kind == "sm" else 1, 48, 0, int(number), flags)
    return struct.pack("<I2xHQ", _FAT_BINARY, 16, len(entries)) + entries if entries else b""


class StandInView(View):
    """Answers for the symbols of stand-ins, which have no symbol table."""

    def __init__(self) -> None:
        super().__init__()
        self._symbols: dict[Image, tuple[str, list[list[str]]] | None] = {}

    def imports(self, image: Image, prefixes: tuple[str, ...]) -> list[Import]:
        symbols = self._symbols_of(image)
        if symbols is None:
            return super().imports(image, prefixes)
        return [Import(name, library, library) for name, library in symbols[1] if name.startswith(prefixes)]

    def undefined_in(self, image: Image, symbols: Sequence[Import]) -> list[Import]:
        own = self._symbols_of(image)
        if own is None:
            return super().undefined_in(image, symbols)
        return [symbol for symbol in symbols if not re.match(own[0], symbol.name)]

    def _symbols_of(self, image: Image) -> tuple[str, list[list[str]]] | None:
        if image not in self._symbols:
            descriptor = open_regular(image.file)
            try:
                place = section(descriptor, _SYMBOLS)
                self._symbols[image] = json.loads(os.pread(descriptor, place[1], place[0])) if place else None
            finally:
                os.close(descriptor)
        return self._symbols[image]


class Layer:
    """A folder of ours in which files are laid out under the paths that they would have on a host."""

    def __init__(self, folder: Path, architecture: str) -> None:
        self.folder, self.architecture = folder, architecture
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, path: str, content: bytes | str | StandIn = b"") -> None:
        file = self.place(path)
        if isinstance(content, StandIn):
            content = content.as_elf(self.architecture)
        file.write_bytes(os.fsencode(content))
        if "/bin/" in path:
            file.chmod(0o755)

    def link(self, path: str, target: str) -> None:
        file = self.place(path)
        if not file.exists():
            file.symlink_to(target)

    def write_cache(self, files: Mapping[str, Sequence[str]]) -> None:
        """Writes the ld.so.cache that has these files for each soname."""
        pairs = [(soname, path) for soname, paths in files.items() for path in paths]
        start, entries, strings = 48 + 24 * len(pairs), bytearray(), bytearray()
        for soname, path in pairs:
            name, at = os.fsencode(soname) + b"\0", start + len(strings)
            entries += struct.pack("<iII12x", CACHE_FLAGS.get(self.architecture, 0), at, at + len(name))
            strings += name + os.fsencode(path) + b"\0"
        self.write("/etc/ld.so.cache", NEW_MAGIC + struct.pack("<I24x", len(pairs)) + entries + strings)

    def place(self, path: str) -> Path:
        """Paths come from wheels and reports, so neither `..` nor a link that we made may lead out of the folder."""
        file = self.folder / os.path.normpath(f"/{path}").lstrip("/")
        for step in (file, *file.parents):
            if step == self.folder:
                break
            if step.is_symlink() or (step != file and step.is_file()):
                step.unlink()
        file.parent.mkdir(parents=True, exist_ok=True)
        return file
