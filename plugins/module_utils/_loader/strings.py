"""Searches a binary file's constant strings, the only trace of what it opens with dlopen."""

from __future__ import annotations

import os
import re
import struct

from .._files import open_regular

_CHUNK = 1 << 20
_LIMIT = 128 << 20
_LONGEST_MATCH = 256


def strings_in(path: str, pattern: bytes) -> list[str]:
    """The distinct matches, in order."""
    found: dict[bytes, None] = {}
    descriptor = open_regular(path)
    try:
        start, size = section(descriptor, ".rodata") or (0, os.fstat(descriptor).st_size)
        for offset in range(start, start + min(size, _LIMIT), _CHUNK):
            data = os.pread(descriptor, min(_CHUNK + _LONGEST_MATCH, start + size - offset), offset)
            found.update((match.group(), None) for match in re.finditer(pattern, data) if match.start() < _CHUNK)
    finally:
        os.close(descriptor)
    return [os.fsdecode(match) for match in found]


def section(descriptor: int, title: str) -> tuple[int, int] | None:
    """Its offset and size, so that the rest of a library, which is many times larger, need not be read."""
    try:
        magic, table, count, names = struct.unpack("<5s35xQ12xHH", os.pread(descriptor, 64, 0))
        if magic != b"\x7fELF\x02":
            return None
        sections = list(struct.iter_unpack("<I20xQQ24x", os.pread(descriptor, count * 64, table)))
        titles = os.pread(descriptor, min(sections[names][2], _CHUNK), sections[names][1])
    except (struct.error, IndexError, OverflowError, OSError):
        return None
    for name, offset, size in sections:
        if titles.startswith(title.encode() + b"\0", name) and offset + size <= os.fstat(descriptor).st_size:
            return offset, size
    return None
