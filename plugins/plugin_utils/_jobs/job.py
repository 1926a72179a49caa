"""One job on one host: what it was given, and the account of what it has done so far."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.changes import LibraryEntry
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from ...module_utils._packages.managers import packages_of
from ...module_utils._system.files import is_within
from .._catalog.upstream import Upstream
from .._findings.commands import PlaybookTarget
from .._knowledge.systems import with_overrides
from .._machine.connection import HostLost
from .._machine.machine import Applied, Change, Machine, Scope, StepFailed
from .._model.consumers import key_of
from .._settings.settings import Settings
from .result import (
    CHANGED,
    UNCHANGED,
    UNREACHABLE,
    WOULD_CHANGE,
    HostResult,
    add_diagnosis,
    blank_result,
    record_failure,
)

if TYPE_CHECKING:
    from .._catalog.python_index import PythonIndex

AnyChange = TypeVar("AnyChange", bound=Change)


@dataclass
class Job:
    name: str
    machine: Machine
    settings: Settings
    run: str
    target: PlaybookTarget
    upstream: Callable[[], Upstream]  # a function, since an audit needs no mirror and none of its settings
    check_mode: bool = False
    say: Callable[[str], None] = lambda _: None
    diffs: list[dict[str, str]] = field(default_factory=list)
    waits_for_a_writer: bool = False  # it failed only because the store is read-only here; another host may write it
    narrowed_by: Collection[
        str
    ] = ()  # the variables that -e gives to narrow this job, as _settings/scope.py declares them
    used_elsewhere: dict[str, str] = field(default_factory=dict)  # the processes of other hosts, by the file they use
    unchecked: list[LibraryEntry] | None = None  # if an install left its checks for later: the others' copies it kept
    is_callers_own: bool = False  # the host is this machine, and its user has started the job from their shell
    asks_the_index: bool = False  # whether its fixes are held against the package index. An audit stays offline
    _indexes: dict[str, PythonIndex] = field(default_factory=dict)
    _has_stale_facts: bool = False

    def __post_init__(self) -> None:
        self.result = blank_result(self.name)
        settings = self.settings
        self.scope = Scope(
            settings.prefix, settings.environments, settings.binaries, settings.discover, settings.stacks_root
        )

    def attempt(self, work: Callable[[Job], object]) -> None:
        try:
            work(self)
        except GpuFleetError as error:
            self.fail(error)

    def carry_out(self, work: Callable[[Job], object]) -> HostResult:
        """However the work ends, the result says what was done and what is on the host."""
        self.attempt(work)
        if self._has_stale_facts:
            self._look_again()
        if self.result["changed"] and self.result["outcome"] == UNCHANGED:
            self.result["outcome"] = WOULD_CHANGE if self.check_mode else CHANGED
        add_diagnosis(self.result, self.target, self.index_for if self.asks_the_index else None)
        return self.result

    def fail(self, error: GpuFleetError) -> None:
        self.waits_for_a_writer = isinstance(error, StepFailed) and error.is_read_only and not self.result["error"]
        record_failure(self.result, str(error), is_unreachable=isinstance(error, HostLost))

    def index_for(self, environment: EnvironmentFacts) -> PythonIndex:
        from .._catalog.environment_index import index_for  # noqa: PLC0415 - a job that only reads needs no index

        key, facts = key_of(environment), self.result["facts"]
        assert facts is not None
        if key not in self._indexes:
            self._indexes[key] = index_for(environment, facts, self.upstream(), is_local=self.is_callers_own)
        return self._indexes[key]

    def note(self, text: str) -> None:
        self.result["notes"].append(text)

    def observe(self) -> Facts:
        return self.adopt(self.machine.observe(self.scope))

    def adopt(self, facts: Facts) -> Facts:
        """Takes these as the host's current facts."""
        facts["os"] = with_overrides(facts["os"], self.settings.os)
        self.result["facts"], self._has_stale_facts = facts, False
        return facts

    def facts(self) -> Facts:
        """The host's current facts, gathered again if a step has made them stale."""
        facts = self.result["facts"]
        return self.observe() if facts is None or self._has_stale_facts else facts

    def apply(self, step: Callable[[AnyChange], Applied], change: AnyChange) -> Applied:
        self._require_within_scope(change)
        if self.used_elsewhere:
            self.rehearse(step, change)
        return self.account_for(lambda: step(replace(change, dry_run=self.check_mode)))

    def rehearse(self, step: Callable[[AnyChange], Applied], change: AnyChange) -> Applied:
        """Raises what the step would raise, and changes nothing."""
        self._require_within_scope(change)
        applied = step(replace(change, dry_run=True))
        for path, users in self.used_elsewhere.items() if change.when_busy == "refuse" else ():
            if any(is_within(path, replaced) for replaced in applied.replaces):
                raise StepFailed(
                    f"{path} is in use by {users}, which shares that folder, so nothing was changed. "
                    "Wait for that job, or set gpu_when_busy=proceed.",
                    is_busy=True,
                )
        return applied

    def _require_within_scope(self, change: Change) -> None:
        """Every change of a host passes here. Those of packages and of the driver are always system-wide."""
        if getattr(change, "system_wide", True) and not self.settings.system_wide:
            raise GpuFleetError(
                "This would change the host's packages, driver or loader, and gpu_system_wide is false. "
                "To allow that, set gpu_system_wide=true."
            )

    def account_for(self, step: Callable[[], Applied]) -> Applied:
        try:
            applied = step()
        except GpuFleetError as error:
            self._has_stale_facts = not self.check_mode
            if isinstance(error, StepFailed):
                self._add(error.applied)
            raise
        self._add(applied)
        return applied

    def _add(self, applied: Applied) -> None:
        self.result["changes"] += applied.changes
        self.result["checks"] += applied.checks
        self.result["notes"] += applied.notes
        self.diffs += applied.diffs
        if applied.changes:
            self.result["changed"] = True
            self._has_stale_facts = not self.check_mode

    def _look_again(self) -> None:
        """Gathers facts again, since a step that failed or was cut off may have changed more than it reported."""
        before = self.result["facts"]
        try:
            after = self.observe()
        except GpuFleetError as error:
            if self.result["outcome"] != UNREACHABLE:
                self.fail(error)
            self.note("The host could not be looked at again, so its facts are older than the job's last step.")
            return
        if before and _on_record(before) != _on_record(after):
            self.result["changed"] = True
            self.result["changes"] = self.result["changes"] or [
                "part of the plan; the facts show the host as it is now"
            ]


def _on_record(facts: Facts) -> object:
    return facts["runs"][-1:], facts["store"]["builds"], packages_of(facts)["sets"]
