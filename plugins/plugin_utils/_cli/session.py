"""Runs the playbooks' jobs on this machine, for the subjects of one command."""

from __future__ import annotations

import copy
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.check import SKIPPED, CheckEntry
from ...module_utils._model.environment import EnvironmentFacts, NamedPath
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import PlannedFile
from ...module_utils._model.workloads import EnvironmentRun
from ...module_utils._system.files import is_within
from ...module_utils._transfer.access import Access
from .._catalog.upstream import Upstream
from .._findings.commands import PlaybookTarget
from .._findings.finding import ERROR, OF_EVERY_GPU_JOB, SEVERITIES, FindingEntry
from .._fixes.choose import IndexFor
from .._jobs.job import Job
from .._jobs.result import HostResult, status_of
from .._machine.connection import LocalConnection
from .._machine.machine import PackageRuns, Scope
from .._machine.module_machine import ModuleMachine
from .._model.consumers import Consumer, consumers_of
from .._model.gpu_packages import is_for_gpu, packages_in
from .._planning.workloads import run_of
from .._report.schema import ProcessEntry
from .._run_cache import RunCache
from .._settings.settings import Settings
from .mapped import compare, process_differs
from .processes import RunningProcess
from .subjects import Subject, is_active, variables_for

_Ran = dict[str, list[CheckEntry]]  # by the facts of the environments that were run


@dataclass(frozen=True)
class Outcome:
    """What a command has found and done."""

    run: str
    target: PlaybookTarget
    subjects: Sequence[Subject]
    facts: Facts
    result: HostResult
    check_mode: bool = False
    process: ProcessEntry | None = None
    has_run: bool = False  # whether the GPU packages were run, and not only read
    is_all_of_concern: bool = False  # whether the findings have been chosen already
    index_for: IndexFor | None = None

    def consumers(self, subject: Subject) -> list[Consumer]:
        return [consumer for consumer in consumers_of(self.facts) if consumer.subject == subject.path]

    def is_seen(self, subject: Subject) -> bool:
        paths = [it["path"] for it in self.facts["environments"]] + [it["path"] for it in self.facts["binaries"]]
        return subject.path in paths

    def environments(self, subject: Subject) -> list[EnvironmentFacts]:
        return [it for it in self.facts["environments"] if it["path"] == subject.path]

    def was_refused(self, subject: Subject) -> bool:
        """Whether none of its packages could be started, for another reason than the lack of a GPU."""
        checks = [it for it in self.result["checks"] if it["subject"] == subject.path]
        return self.has_run and bool(checks) and all(it["status"] == SKIPPED and not it["needs_gpu"] for it in checks)

    @cached_property
    def findings(self) -> list[FindingEntry]:
        """Those that concern the subjects. The rest are about other things on this machine."""
        environments = self.facts["environments"]
        uses_gpu = any(is_for_gpu(its, it) for it in environments for its in packages_in(it))
        uses_gpu = uses_gpu or any(subject.is_program for subject in self.subjects)
        places = [it.path for it in self.subjects if it.path != "/usr"] + [
            site for it in environments for site in it["sites"]
        ]
        return [
            finding
            for finding in self.result["findings"]
            if self.is_all_of_concern
            or any(finding["subject"] == it.path for it in self.subjects)
            or any(is_within(finding["subject"], place) for place in places)
            or (uses_gpu and finding["id"] in OF_EVERY_GPU_JOB)
            or (finding["id"] == "headers-missing" and finding["severity"] == ERROR)  # then a subject compiles with it
        ]

    @property
    def exit_status(self) -> int:
        if not all(map(self.is_seen, self.subjects)):
            return 2
        if self.result["error"] or any(it["severity"] == ERROR for it in self.findings):
            return 1
        return 2 if any(map(self.was_refused, self.subjects)) else 0


class _CallersMachine(ModuleMachine):
    """Recomputes the subjects' variables for each observation, since a repair may change what activation sets."""

    def __init__(
        self, subjects: Sequence[Subject], upstream: Callable[[], Upstream], ran: _Ran, *, check_mode: bool
    ) -> None:
        super().__init__(LocalConnection(), upstream, check_mode=check_mode)
        self._subjects, self._ran = subjects, ran

    def run_packages(self, what: PackageRuns) -> list[CheckEntry]:
        """A fix is planned once to show it and once to make it, and the packages need to run only once for both."""
        key = json.dumps(what.facts["environments"])
        if key not in self._ran:
            self._ran[key] = super().run_packages(what)
        return copy.deepcopy(self._ran[key])

    def _runs_for(self, what: PackageRuns) -> list[EnvironmentRun]:
        return runs_for(self._subjects, what.facts)

    def observe(self, scope: Scope, planned: Sequence[PlannedFile] = ()) -> Facts:
        def named(*, programs: bool) -> list[NamedPath]:
            return [{"path": it.path, "env": variables_for(it)} for it in self._subjects if it.is_program == programs]

        scope = replace(scope, environments=named(programs=False), binaries=named(programs=True))
        return super().observe(scope, planned)


def runs_for(subjects: Sequence[Subject], facts: Facts) -> list[EnvironmentRun]:
    return [
        run_of(environment, facts, variables_for(it), are_callers_own=True, is_active=is_active(it))
        for it in subjects
        for environment in facts["environments"]
        if environment["path"] == it.path
    ]


class Session:
    def __init__(
        self,
        say: Callable[[str], None] = lambda _: None,
        when_busy: str = Settings.when_busy,
        timeout: int | None = Settings.verify_timeout,
    ) -> None:
        """`timeout` is for each package that a fix runs. With none, a fix runs nothing."""
        self._say, self._when_busy, self._timeout = say, when_busy, timeout
        self._ran: _Ran = {}
        self._folder = tempfile.TemporaryDirectory(prefix="gpufleet-")
        self._cache = RunCache(Path(self._folder.name))

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def examine(self, subjects: Sequence[Subject], process: RunningProcess | None = None) -> Outcome:
        outcome = self.carry_out("audit", Job.observe, subjects)
        return _with_process(outcome, process) if process else outcome

    def carry_out(
        self, name: str, work: Callable[[Job], object], subjects: Sequence[Subject], *, check_mode: bool = False
    ) -> Outcome:
        # `env` is None so that a repair may edit the activation script, which it avoids if variables are given.
        environments: list[NamedPath] = [{"path": it.path, "env": None} for it in subjects if not it.is_program]
        settings = Settings(environments=environments, discover=False, system_wide=False, when_busy=self._when_busy)
        settings = replace(settings, verify=bool(self._timeout), verify_timeout=self._timeout or 0)
        downloads = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gpufleet")
        upstream = cache(lambda: Upstream(Access(), self._cache, downloads, self._say))
        machine = _CallersMachine(subjects, upstream, self._ran, check_mode=check_mode)
        job = Job(
            name, machine, settings, self._cache.run_id(), PlaybookTarget(os.uname().nodename), upstream, check_mode
        )
        job.say, job.is_callers_own = self._say, True
        result = job.carry_out(work)
        if result["facts"] is None:
            raise GpuFleetError(str(result["error"]))
        has_run = any(check["status"] != SKIPPED for check in result["checks"])
        return Outcome(
            job.run, job.target, subjects, result["facts"], result, check_mode, has_run=has_run, index_for=job.index_for
        )


def _with_process(outcome: Outcome, process: RunningProcess) -> Outcome:
    subject = next(it for it in outcome.subjects if it.pid == process.pid)
    consumers = outcome.consumers(subject)
    entry = compare(process, subject.path, consumers)
    findings = [it.entry(outcome.target) for it in process_differs(process, entry, consumers)]
    return replace(outcome, result=with_findings(outcome.result, findings), process=entry)


def with_findings(result: HostResult, added: Sequence[FindingEntry]) -> HostResult:
    findings = sorted([*added, *result["findings"]], key=lambda finding: SEVERITIES.index(finding["severity"]))
    return {**result, "findings": findings, "status": status_of(findings)}
