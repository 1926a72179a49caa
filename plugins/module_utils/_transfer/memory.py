"""Spares the kernel the work of giving this process the same memory again and again."""

from __future__ import annotations

import ctypes

from .download import CHUNK

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as glibc's malloc.h numbers them


def reuse_freed_chunks() -> None:
    """By default, glibc returns each freed chunk to the kernel, and keeps a heap for each thread."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 16 * CHUNK)
    mallopt(_TRIM_THRESHOLD, 128 * CHUNK)
    mallopt(_ARENA_MAX, 1)
