"""Types for the module options that request a change, and for the effect that the host reports."""

from __future__ import annotations

from dataclasses import dataclass, field

from .typed import TypedDict

REPAIRS_FOLDER = ".gpufleet-repair"  # in an environment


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


class WheelEntry(TypedDict):
    requirement: str
    path: str | None  # the wheel's copy on the host; check mode needs none
    sha256: str | None


class ToolCommand(TypedDict):
    """A command of the environment's manager."""

    words: list[str]
    env: dict[str, str]
    shown: str  # as the finding prints it


class _OfAManagedRepair(TypedDict, total=False):
    commands: list[ToolCommand]  # they run after `remove` and before `wheels`
    files: list[str]  # of the project, which the commands may change. Its main file comes first
    in_use: list[str]  # the packages that the commands may replace, and that no job may be using
    writes_in_place: bool  # the manager may write into a file, and not replace it
    is_target: bool  # the site is a folder on PYTHONPATH


class RepairEntry(_OfAManagedRepair):
    path: str
    site: str | None
    wheels: list[WheelEntry]
    remove: list[str]  # the names of the projects to uninstall
    library_path: list[str]
    script: str | None  # the activation script that gets the library path
    follows: str | None  # the run of the environment's last repair when this was planned; "" for none


@dataclass
class Effect:
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left in place, and why
    replaces: list[str] = field(default_factory=list)  # paths that no job on any host may be using

    def add(self, other: Effect) -> None:
        self.changes += other.changes
        self.notes += other.notes
        self.replaces += other.replaces
