"""One job on one host: what it was given, and the account of what it has done so far."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...module_utils._errors import GpuFleetError
from ...module_utils._managers import packages_of
from ...module_utils._model.facts import Facts
from .._diagnosis.commands import PlaybookTarget
from .._settings import Settings
from .connection import HostLost
from .machine import Applied, Change, Machine, Scope, StepFailed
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
from .upstream import Upstream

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
    waits_for_a_writer: bool = False  # it failed only because it cannot write the store, which another host may
    _has_stale_facts: bool = False

    def __post_init__(self) -> None:
        self.result = blank_result(self.name)
        settings = self.settings
        self.scope = Scope(
            settings.prefix, settings.environments, settings.binaries, settings.discover, settings.stacks_root
        )

    def attempt(self, work: Callable[[Job], None]) -> None:
        try:
            work(self)
        except GpuFleetError as error:
            self.fail(error)

    def carry_out(self, work: Callable[[Job], None]) -> HostResult:
        """However the work ends, the result says what was done and what is on the host."""
        self.attempt(work)
        if self._has_stale_facts:
            self._look_again()
        if self.result["changed"] and self.result["outcome"] == UNCHANGED:
            self.result["outcome"] = WOULD_CHANGE if self.check_mode else CHANGED
        add_diagnosis(self.result, self.target)
        return self.result

    def fail(self, error: GpuFleetError) -> None:
        self.waits_for_a_writer = isinstance(error, StepFailed) and error.is_read_only and not self.result["error"]
        record_failure(self.result, str(error), is_unreachable=isinstance(error, HostLost))

    def note(self, text: str) -> None:
        self.result["notes"].append(text)

    def observe(self) -> Facts:
        facts = self.result["facts"] = self.machine.observe(self.scope)
        self._has_stale_facts = False
        return facts

    def facts(self) -> Facts:
        """Of the host as it is now."""
        facts = self.result["facts"]
        return self.observe() if facts is None or self._has_stale_facts else facts

    def apply(self, step: Callable[[AnyChange], Applied], change: AnyChange) -> Applied:
        return self.account_for(lambda: step(replace(change, dry_run=self.check_mode)))

    def rehearse(self, step: Callable[[AnyChange], Applied], change: AnyChange) -> Applied:
        """Raises what the step would raise, and changes nothing."""
        return step(replace(change, dry_run=True))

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
        """A step that failed or was cut off may have changed more than it told. The host's own records know."""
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
