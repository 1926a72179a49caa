"""What the loader's model says that a process will load."""

from __future__ import annotations

from .typed import TypedDict


class Load(TypedDict):
    path: str
    version: str | None
    via: str  # rpath, ld_library_path, runpath, cache, default or preload
    entry: str | None  # the folder on LD_LIBRARY_PATH that had it
    needed_by: str | None
    origin: str | None  # as for a Library; None for what is not NVIDIA's
    package: str | None
    stub: bool


class MissingLoad(TypedDict):
    path: None
    version: None
    via: None
    needed_by: str | None


class LoadFault(TypedDict):
    kind: str  # unloadable, no-version or no-symbol
    soname: str | None
    path: str | None
    needed_by: str | None
    details: list[str]


class Trace(TypedDict):
    loads: dict[str, Load | MissingLoad]  # by soname
    faults: list[LoadFault]


class LibraryPathEntry(TypedDict):
    path: str
    set_in: str | None  # file:line
    driver_stub: str | None


class SystemTrace(Trace):
    library_path: list[LibraryPathEntry]


class BinaryFacts(SystemTrace):
    path: str
