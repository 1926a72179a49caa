"""An entry of the option `archives` of cuda_archive, which documents the fields."""

from __future__ import annotations

from .typed import TypedDict


class BuildSource(TypedDict, total=False):
    url: str
    wheel: str
    sha256: str
    size: int


class _Required(TypedDict):
    component: str
    version: str


class ArchiveEntry(_Required, BuildSource, total=False):
    cuda: str
    path: str
    remove: bool
    dev: bool
    static: bool
    toolkit: str
    dependency: bool
    headers: bool


class LibraryEntry(_Required):
    """A library outside the store, for the option `libraries` of gpu_verify."""

    path: str
