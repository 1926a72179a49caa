"""The part of the facts that comes from our own records: the store, the packages, and the host's runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .typed import TypedDict

if TYPE_CHECKING:
    from typing import Literal


STORE, PACKAGES, ENVIRONMENT, JOURNAL = "store", "packages", "environment", "runs"
DRIVER = "driver"
# How far a run's change to one of those has come. The journal has only the first four.
BEGUN, DONE, UNDONE, TAKEN_BACK = "begun", "done", "undone", "taken-back"
SUPERSEDED = "superseded"  # its record has moved on, so it can no longer be undone
GONE = "gone"  # the environment has been deleted
UNREADABLE = "unreadable"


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


class HostLink(TypedDict):
    """What a host uses of a store. docs/store.md describes the file in which the store keeps it."""

    host: str  # its name, and a token that tells it from others of that name
    store: str | None  # the store's id
    generations: list[int]
    seen: float | None  # of a host that cannot write: the store's last switch that it knew of
    time: float | None  # of such a host: when it said so


class Linked(TypedDict):
    """What this host's loader file names."""

    generation: str  # its folder
    builds: list[StoredBuild]


class StoreFacts(LastRuns):
    prefix: str
    id: str | None  # the same on all hosts that mount it
    generation: str | None  # the folder of the current one
    system_wide: bool
    private: bool  # it belongs to the ordinary user who gathered the facts
    shared: bool
    read_only: bool  # for that user
    builds: list[StoredBuild]  # of one component's, the first with `dev` gives the headers
    linked: Linked | None  # in a shared store, it may be another generation than the current one
    profile: str | None  # the CUDA_HOME that login shells get


class StackFacts(StoreFacts):
    modulefile: str
    fault: str | None  # a file that `module load` needs, and that is missing or out of date


class LoaderFile(TypedDict):
    path: str
    folder: str
    prefix: str
    leads_nowhere: bool
    not_in_cache: bool  # the folder has libraries, and ldconfig last ran without them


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


class PackageFacts(LastRuns):
    installed: dict[str, str]  # NVIDIA's packages, with their versions
    sets: list[InstalledSet]
    earlier_sets: list[PackageSet]  # to which a rollback would return
    conflicts: list[list[SourceEntry]]
    drift: list[Drift]


class UnreadableRecord(TypedDict):
    kind: str  # runs, store, packages, driver or environment
    file: str
    message: str  # with the cause and the next step


class RunPart(TypedDict):
    kind: str  # store, packages, driver or environment
    path: str | None  # of the store or the environment
    state: str
    record: str  # the file or folder that tells the state
    system_wide: bool
    writable: bool  # by the user who gathered the facts
    someone_elses: bool  # a repair that another user made without root


class RunFacts(TypedDict):
    run: str
    time: str
    undone: bool
    parts: list[RunPart]


class RecordedFacts(TypedDict):
    store: StoreFacts
    stacks: dict[str, StackFacts]
    loader_file: LoaderFile | None  # ours
    apt: PackageFacts | None  # None on a host with no dpkg
    dnf: PackageFacts | None  # None on a host that dnf does not manage
    runs: list[RunFacts]  # the oldest first
    unreadable_records: list[UnreadableRecord]


def blank_packages() -> PackageFacts:
    never: LastRuns = {"last_run": None, "undone_run": None}
    return {"installed": {}, "sets": [], "earlier_sets": [], "conflicts": [], "drift": [], **never}


def blank_records() -> RecordedFacts:
    never: LastRuns = {"last_run": None, "undone_run": None}
    return {
        "store": {
            "prefix": "/opt/gpufleet",
            "id": None,
            "generation": None,
            "system_wide": False,
            "private": False,
            "shared": False,
            "read_only": False,
            "builds": [],
            "linked": None,
            "profile": None,
            **never,
        },
        "stacks": {},
        "loader_file": None,
        "apt": blank_packages(),
        "dnf": None,
        "runs": [],
        "unreadable_records": [],
    }
