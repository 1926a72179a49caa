"""Packages with native code on top of a framework or of CUDA, and what the metadata of packages demands."""

from __future__ import annotations

from .trace import Trace
from .typed import TypedDict


class Base(TypedDict):
    """The framework that an extension is loaded after."""

    name: str
    package: str
    version: str | None  # whole, as in 2.6.0+cu124; None if it is not installed
    cuda: str | None
    cxx11_abi: bool | None
    is_linked: bool  # else the package only requires it


class Extension(Trace):
    """Its trace holds only what keeps it from loading, and is empty if nothing does."""

    package: str
    version: str
    origin: str  # pip, conda, editable or cache
    folder: str | None  # the source of an editable one, or the folder in a cache
    base: Base | None
    cuda: str | None  # the major of the runtime that it links
    shipped_for: list[str]  # where it has a file for each CUDA and none for the framework's: those that it has
    architectures: list[str]  # the GPUs that any of its modules has code for; empty if another package brought it
    is_brought: bool  # another package requires it
    partly: bool  # its main code loads
    cured_by: str | None  # the framework whose import brings all that it misses


class Plugin(TypedDict):
    """An optional part of a framework that misses a library, although someone installed a wheel of it."""

    framework: str
    path: str
    soname: str
    package: str
    copy: str  # the wheel's file, which may be of another major
    wanted_by: list[str]  # the packages that brought the wheel along


class Pin(TypedDict):
    """A requirement on a framework, on an extension or on one of NVIDIA's wheels."""

    package: str
    version: str
    requires: str
    specifier: str
    marker: str
    installed: str | None


class Overwritten(TypedDict):
    """A package that pip has written over an earlier copy, whose record is still there."""

    package: str
    version: str
    earlier: str  # as conda or pip names it
    earlier_version: str
    earlier_origin: str  # conda or pip
    record: str
