"""Reads /etc/ld.so.cache, the loader's table from soname to file, without running ldconfig."""

from __future__ import annotations

import os
import platform
import struct

from .._system.files import read_bytes

CACHE_FILE = "/etc/ld.so.cache"

_OLD_MAGIC = b"ld.so-1.7.0"
NEW_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER_SIZE = 48
_ENTRY = struct.Struct("<iIIIQ")
CACHE_FLAGS = {"x86_64": 0x303, "aarch64": 0xA03, "ppc64le": 0x503}


def read_cache(path: str = CACHE_FILE) -> dict[str, list[str]]:
    """Maps each soname to its files for this architecture. The loader tries only the first. Damage gives {}."""
    return parse_cache(read_bytes(path, 64 << 20), platform.machine())


def parse_cache(data: bytes, architecture: str) -> dict[str, list[str]]:
    if data.startswith(_OLD_MAGIC):
        # Up to glibc 2.31 a table in the old format comes first, and the new one follows on an 8-byte boundary.
        data = data[(16 + int.from_bytes(data[12:16], "little") * 12 + 7) & ~7 :]
    end = _HEADER_SIZE + int.from_bytes(data[20:24], "little") * _ENTRY.size
    if not data.startswith(NEW_MAGIC) or end > len(data):
        return {}

    def string(offset: int) -> str:
        return os.fsdecode(data[offset : max(offset, data.find(b"\0", offset, offset + 4096))])

    table: dict[str, list[str]] = {}
    for flags, name, file, _, capabilities in _ENTRY.iter_unpack(data[_HEADER_SIZE:end]):
        # Entries for particular CPUs are left out: NVIDIA ships none.
        if flags == CACHE_FLAGS.get(architecture) and not capabilities:
            table.setdefault(string(name), []).append(string(file))
    return table


def default_folders() -> list[str]:
    """The folders built into the loader: Debian's multiarch ones where they exist, else lib64."""
    triplet = f"{platform.machine()}-linux-gnu"
    if os.path.isdir(f"/usr/lib/{triplet}"):
        return [f"/lib/{triplet}", f"/usr/lib/{triplet}", "/lib", "/usr/lib"]
    return ["/lib64", "/usr/lib64"]
