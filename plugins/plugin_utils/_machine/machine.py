"""What a job can ask of a host. Each call raises StepFailed or HostLost, so that no later step runs by default."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.changes import ArchiveEntry, LibraryEntry
from ...module_utils._model.check import CheckEntry
from ...module_utils._model.compilers import Toolkit
from ...module_utils._model.driver import DriverHost, DriverSet
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts, Os
from ...module_utils._model.mounts import FolderInUse, Mount, Mounter
from ...module_utils._model.records import PackageSet
from ...module_utils._model.trace import PlannedFile

if TYPE_CHECKING:  # every action imports this file, and most need none of the planning
    from .._catalog.offers import Platform
    from .._planning.repairs import Repair

PRESENT, ABSENT, ROLLBACK = "present", "absent", "rollback"


@dataclass(frozen=True)
class Scope:
    """Where to look when gathering facts."""

    prefix: str
    environments: Sequence[NamedPath] = ()
    binaries: Sequence[NamedPath] = ()
    discover: bool = True
    stacks_root: str | None = None


@dataclass(frozen=True)
class Change:
    run: str
    state: str = PRESENT
    dry_run: bool = False  # everything is checked, and nothing is changed
    replace_unmanaged: bool = False
    when_busy: str = "refuse"


@dataclass(frozen=True, kw_only=True)
class StoreChange(Change):
    prefix: str
    system_wide: bool
    timeout: int
    archives: Sequence[ArchiveEntry] = ()
    remove: Sequence[ArchiveEntry] = ()
    keep_generations: int = 3
    keep_days: int = 14
    profile: str | None = None
    stack: bool = False
    download_on: str = "host"


@dataclass(frozen=True, kw_only=True)
class PackageChange(Change):
    sets: Sequence[PackageSet] = ()
    tools: Sequence[str] = ()  # the distribution's own packages
    repository_for: Os | None = None  # the system whose repository is to be added first
    repo_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class RepairChange(Change):
    environments: Sequence[str]
    repairs: Sequence[Repair] = ()
    platform: Platform | None = None  # for their wheels
    system_wide: bool = True
    after: float | None = None  # the time of the host's last run


@dataclass(frozen=True, kw_only=True)
class DriverChange(Change):
    driver: DriverSet | None = None  # for the state present
    repository_for: Os | None = None
    repo_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class Uninstall(Change):
    stacks_root: str | None
    host: str  # its name among those that mount the stacks
    system_wide: bool
    environments: Sequence[str] = ()  # whose repairs are to be rolled back
    driver_leaves: bool = False  # in a dry run: the driver would be gone by then
    only_named: bool = False  # the packages and the records stay
    stores: Sequence[str] = ()  # which have just been removed


@dataclass(frozen=True)
class Verification:
    prefix: str
    facts: Facts
    libraries: Sequence[LibraryEntry] | None  # outside the store; None for all on the loader's path
    checksums: bool
    timeout: int
    gpus: Sequence[str] = ()
    busy_gpus: bool = False
    require_gpu: bool = False
    frameworks: str = "false"  # true, false, or auto for the environments that are named
    environments: Sequence[NamedPath] = ()
    mnist: bool = False
    commands: Sequence[Mapping[str, Any]] = ()
    dcgm: bool = False


@dataclass(frozen=True)
class PackageRuns:
    """Which environments' GPU packages to run."""

    facts: Facts  # with only those environments
    named: Sequence[NamedPath]  # for their variables
    timeout: int
    gpus: Sequence[str] = ()
    busy_gpus: bool = False


@dataclass(frozen=True)
class DeepSpeedSetup:
    user: str | None
    environment: str | None
    variables: Mapping[str, Any]
    toolkits: Sequence[Toolkit]
    timeout: int
    dry_run: bool = False
    store: str | None = None  # the generation of a store that is not system-wide
    system_wide: bool = True


@dataclass(frozen=True)
class Applied:
    """What a step did, or in a dry run would do."""

    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[CheckEntry] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)  # as Ansible shows them
    prefixes: list[str] = field(default_factory=list)  # of a repair: its environments, as the host names them
    writable: bool = True  # of a repair: whether this user could change them
    reboot_reason: str | None = None  # of the driver's start: why only a reboot can finish it
    replaces: list[str] = field(default_factory=list)  # the files and folders that no job may be using


class StepFailed(GpuFleetError):
    def __init__(
        self,
        reason: str,
        applied: Applied | None = None,
        *,
        is_busy: bool = False,
        is_read_only: bool = False,
        has_lost_a_library: bool = False,
    ) -> None:
        super().__init__(reason)
        self.applied = applied or Applied()  # what it had done by then
        self.is_busy = is_busy  # it was refused only because a running process uses the files
        self.is_read_only = is_read_only  # or because this host cannot write the store
        self.has_lost_a_library = has_lost_a_library  # its change was made, and cost the host another library


class Machine(Protocol):
    def observe(self, scope: Scope, planned: Sequence[PlannedFile] = ()) -> Facts: ...

    def store(self, change: StoreChange) -> Applied: ...

    def packages(self, change: PackageChange) -> Applied: ...

    def repair(self, change: RepairChange) -> Applied: ...

    def survey_driver(self, *, offers: bool) -> DriverHost: ...

    def driver_packages(self, change: DriverChange) -> Applied: ...

    def start_driver(self, change: DriverChange) -> Applied: ...

    def reboot(self) -> None:
        """Returns when the host is up again."""

    def uninstall(self, change: Uninstall) -> Applied: ...

    def mount(self, root: str, noting: Sequence[Mounter] = (), *, with_recorded: bool = False, dry_run: bool) -> Mount:
        """Marks the stacks' folder, records the `noting` hosts in it, and returns the folder as this host sees it."""

    def folders(self, paths: Sequence[str]) -> list[FolderInUse]:
        """Describes those of the folders that exist on this host."""

    def deepspeed(self, setup: DeepSpeedSetup) -> Applied: ...

    def verify(self, what: Verification) -> list[CheckEntry]:
        """A check that fails is a result, and no failure of the step."""

    def run_packages(self, what: PackageRuns) -> list[CheckEntry]: ...
