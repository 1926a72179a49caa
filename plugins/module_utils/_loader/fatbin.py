"""The GPU architectures that a library has code for, from the headers of the fat binaries that nvcc put into it."""

from __future__ import annotations

import itertools
import os
import struct
from collections import Counter
from typing import Iterator

from .._files import open_regular
from .strings import section

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # magic, size of this header, size of the entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, size of this header, size of the code, architecture, flags
_KINDS = {1: "compute", 2: "sm"}  # PTX and machine code
_ONE_ARCHITECTURE_ONLY = 1 << 20  # the `a` of sm_90a
# There is a fat binary for each source file. A few files are built for special GPUs, so the first ones vote.
_VOTERS = 5
_MAX_ENTRIES = 64


def architectures_in(path: str) -> list[str]:
    """As nvcc names them: sm_80, sm_90a, compute_90. Empty if the file has no GPU code that can be read."""
    descriptor = open_regular(path)
    try:
        start, size = section(descriptor, ".nv_fatbin") or (0, 0)
        votes = Counter(itertools.islice(_containers(descriptor, start, start + size), _VOTERS))
    except (struct.error, OverflowError):
        return []
    finally:
        os.close(descriptor)
    return list(max(votes, key=lambda names: (votes[names], len(names)), default=()))


def _containers(descriptor: int, offset: int, end: int) -> Iterator[tuple[str, ...]]:
    while offset < end:
        magic, header, size = _CONTAINER.unpack(os.pread(descriptor, _CONTAINER.size, offset))
        if magic != _MAGIC:
            return
        entries = set(itertools.islice(_entries(descriptor, offset + header, offset + header + size), _MAX_ENTRIES))
        yield tuple(name for _, _, name in sorted(entries) if name)
        offset += header + size


def _entries(descriptor: int, offset: int, end: int) -> Iterator[tuple[int, int, str]]:
    """Each name comes after its place in the usual order: machine code first, the oldest GPU first."""
    while offset < end:
        kind, header, size, number, flags = _ENTRY.unpack(os.pread(descriptor, _ENTRY.size, offset))
        suffix = "a" if flags & _ONE_ARCHITECTURE_ONLY else ""
        yield -kind, number, f"{_KINDS[kind]}_{number}{suffix}" if kind in _KINDS else ""
        offset += header + size
