"""Mends the named environments: audits, repairs, audits again, and takes back what that shows to be worse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import JOURNAL
from .._catalog.python_wheels import WheelSource, requirements_of, versions_of
from .._diagnosis.diagnose import diagnose
from .._planning.host import Host
from .._planning.repairs import Repair, RepairPlanner, findings_in, is_library_wheel, new_errors
from .._planning.runs import require_readable
from .job import Job
from .machine import RepairChange
from .result import TAKEN_BACK


def repair(job: Job) -> None:
    settings = job.settings
    change = repair_of_nothing(job)
    # That clears an interrupted repair, and tells the host's own names for the environments.
    named = dict(zip(job.apply(job.machine.repair, change).prefixes, settings.environments, strict=True))
    before = job.observe()
    require_readable(before, [JOURNAL], is_rootless=not settings.system_wide or before["store"]["private"])
    repairs = _plan(job, before, named)
    paths = list(dict.fromkeys(item.path for item in repairs))
    if not paths:
        return
    change = replace(change, environments=paths, repairs=repairs, platform=Host(before).platform)
    if not job.check_mode:  # before any wheel is fetched
        job.rehearse(job.machine.repair, change)
    job.apply(job.machine.repair, change)
    if not job.check_mode:
        _take_back_if_worse(job, change, before)


def repair_of_nothing(job: Job) -> RepairChange:
    settings = job.settings
    if not settings.environments:
        raise GpuFleetError("A repair changes only the environments that you name. Give them in gpu_environments.")
    paths = [item["path"] for item in settings.environments]
    return RepairChange(job.run, when_busy=settings.when_busy, environments=paths, system_wide=settings.system_wide)


def _plan(job: Job, facts: Facts, named: Mapping[str, NamedPath]) -> list[Repair]:
    """One for each Python of each environment that has something to mend."""
    unseen = named.keys() - {environment["path"] for environment in facts["environments"]}
    if unseen:
        raise GpuFleetError(f"{min(unseen)} is no Python environment that can be read. Correct gpu_environments.")

    repairs: list[Repair] = []
    findings = diagnose(facts)
    for environment in facts["environments"]:
        if environment["path"] in named:
            has_own_variables = named[environment["path"]]["env"] is not None
            index = _Index(job, facts, environment.get("python_version", ""))
            planner = RepairPlanner(environment, facts, index, job.target, has_own_variables, not job.check_mode)
            planned = planner.plan([finding for finding in findings if finding.subject == environment["path"]])
            job.result["notes"] += [note for note in planned.notes if note not in job.result["notes"]]
            if not planned.is_empty and planned not in repairs:
                repairs.append(planned)
    return repairs


@dataclass(frozen=True)
class _Index:
    """What pip on the controller finds for one Python of the host."""

    job: Job
    facts: Facts
    python: str

    def versions(self, project: str, index: str | None) -> list[str]:
        upstream, platform = self.job.upstream(), Host(self.facts).platform
        if is_library_wheel(project):
            return upstream.wheel_versions(project, platform)
        return versions_of(project, platform, WheelSource(self.python, index), upstream.cache)

    def requirements(self, project: str, version: str, index: str | None) -> list[str]:
        source = None if is_library_wheel(project) else WheelSource(self.python, index)
        file, _ = self.job.upstream().downloads.wheel(f"{project}=={version}", Host(self.facts).platform, source)
        return requirements_of(file)


def _take_back_if_worse(job: Job, change: RepairChange, before: Facts) -> None:
    after = job.observe()
    errors = {path: new_errors(findings_in(path, before), findings_in(path, after)) for path in change.environments}
    worse = [path for path in errors if errors[path]]
    if not worse:
        return
    said = "; ".join(error.message for path in worse for error in errors[path])
    job.fail(GpuFleetError(f"The repair made things worse: {said}."))
    undoing = replace(change, state="taken_back", when_busy="proceed", environments=worse, repairs=())
    job.apply(job.machine.repair, undoing)
    job.result["error"] = f"{job.result['error']} It was undone there. Mend this one by hand."
    if len(worse) == len(errors):
        job.result["outcome"] = TAKEN_BACK
