"""The part of the facts that comes from our own records: the store, the packages, and the host's runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .typed import TypedDict

if TYPE_CHECKING:
    from typing import Literal


class LastRuns(TypedDict):
    last_run: str | None  # which a rollback would undo
    undone_run: str | None  # which one has


class BuildName(TypedDict):
    component: str
    version: str
    cuda: str


class StoredBuild(BuildName):
    source: Literal["tarball", "wheel"]
    url: str | None
    sha256: str | None
    wheel: str | None
    static: bool
    dev: bool
    toolkit: str | None


class StoreFacts(LastRuns):
    prefix: str
    generation: str | None  # its folder
    system_wide: bool
    builds: list[StoredBuild]


class PackageEntry(TypedDict):
    name: str
    version: str
    sha256: str | None
    pinned: bool


class PackageSet(BuildName):
    """One component as the system's packages."""

    dev: bool
    static: bool
    packages: list[PackageEntry]


class InstalledSet(PackageSet):
    intact: bool


class SourceEntry(TypedDict):
    url: str
    file: str
    lines: list[int]  # the first and the last
    signed_by: str | None


class Drift(TypedDict):
    package: str
    installed: str
    candidate: str


class AptFacts(LastRuns):
    installed: dict[str, str]  # NVIDIA's packages, with their versions
    sets: list[InstalledSet]
    conflicts: list[list[SourceEntry]]
    drift: list[Drift]


class UnreadableRecord(TypedDict):
    part: str  # runs, store, packages or repair
    file: str
    message: str  # with the cause and the next step


class RecordedFacts(TypedDict):
    store: StoreFacts
    apt: AptFacts | None  # None on a host with no dpkg
    unreadable_records: list[UnreadableRecord]


def blank_records() -> RecordedFacts:
    never: LastRuns = {"last_run": None, "undone_run": None}
    return {
        "store": {"prefix": "/opt/gpufleet", "generation": None, "system_wide": False, "builds": [], **never},
        "apt": {"installed": {}, "sets": [], "conflicts": [], "drift": [], **never},
        "unreadable_records": [],
    }
