"""A Python environment."""

from __future__ import annotations

from .compilers import Compilers
from .extension import Extension, Overwritten, Pin, Plugin
from .framework import FrameworkFacts
from .records import LastRuns
from .trace import LibraryPathEntry
from .typed import TypedDict

NOT_PIPS = ("conda", "debian", "dpkg", "rpm")  # installers whose packages only they may change


class NamedPath(TypedDict):
    """An environment or a program, as the user names it."""

    path: str
    env: dict[str, str] | None  # the job's variables, if they are given


class NvidiaPackage(TypedDict):
    name: str
    version: str
    origin: str  # pip or conda


class InstalledDistribution(TypedDict):
    version: str
    site: str
    installer: str  # as its record has it


class Clobbered(TypedDict):
    """A library that several wheels claim, or that is gone."""

    path: str
    packages: dict[str, str]  # name: version
    gone: bool
    on_disk: str | None  # the wheel whose bytes it has


class EnvironmentFacts(Compilers):
    path: str
    named: bool
    kind: str  # system, user, venv, uv, conda or standalone
    python: str | None
    sites: list[str]
    pip: list[str]  # the command
    conda: str | None  # for conda's kind, the program that can change it: conda, mamba or micromamba
    installed: dict[str, InstalledDistribution]  # every package, if it is named
    library_path: list[LibraryPathEntry]
    frameworks: list[FrameworkFacts]
    packages: list[NvidiaPackage]
    clobbered: list[Clobbered]
    overwritten: list[Overwritten]
    extensions: list[Extension]
    plugins: list[Plugin]
    pins: list[Pin]
    python_version: str  # such as 3.11; empty if it is not known
    externally_managed: bool  # pip refuses to change it
    conda_channels: list[str]  # those that NVIDIA's packages came from
    repairs: LastRuns
