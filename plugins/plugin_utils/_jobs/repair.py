"""Repairs the named environments. Their packages are run before and after, and a repair that did not help is undone."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.check import SKIPPED, CheckEntry
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import JOURNAL
from .._findings.finding import Finding
from .._machine.machine import ROLLBACK, PackageRuns, RepairChange, StepFailed
from .._model.gpu_packages import packages_in
from .._planning.host import Host
from .._planning.repair_verdict import Examined, examined, harm_done, not_run_again, packages_lost, uncured
from .._planning.repairs import Repair, RepairPlanner
from .._planning.runs import require_readable, require_readable_repairs
from .job import Job
from .result import TAKEN_BACK


def repair(job: Job) -> None:
    settings, job.asks_the_index = job.settings, True
    change = repair_of_nothing(job)
    # This empty repair cleans up an interrupted one, and returns the environments' paths as the host names them.
    named = dict(zip(job.apply(job.machine.repair, change).prefixes, settings.environments, strict=True))
    before = job.observe()
    require_readable(before, [JOURNAL], is_rootless=not settings.system_wide or before["store"]["private"])
    under_way = [it["path"] for it in before["unfinished"] if it["path"] in named]
    if under_way and not job.check_mode:
        raise GpuFleetError(f"Another run is repairing {under_way[0]}, so this one left it. Run again when it ends.")
    unseen = named.keys() - {environment["path"] for environment in before["environments"]}
    if unseen:
        raise GpuFleetError(f"{min(unseen)} is no Python environment that can be read. Correct gpu_environments.")
    job.result["checks"] = _run_packages(job, before, named)
    earlier = examined(job.result["checks"], before, job.index_for)
    repairs, cures = _plan(job, before, named, earlier)
    if not repairs:
        return
    change = replace(
        change, environments=list(cures), repairs=repairs, platform=Host(before).platform, after=_end_of_runs(before)
    )
    if job.check_mode:
        job.apply(job.machine.repair, change)
        return
    job.rehearse(job.machine.repair, change)  # before any wheel is fetched
    try:
        job.apply(job.machine.repair, change)
    except StepFailed as failure:
        if not failure.applied.changes:
            raise
        job.fail(failure)  # the environments that were repaired before that one are still to be judged
    _keep_what_helped(job, change, before, earlier, cures)


def _run_packages(job: Job, facts: Facts, paths: Collection[str]) -> list[CheckEntry]:
    settings = job.settings
    environments = [it for it in facts["environments"] if it["path"] in paths and packages_in(it)]
    if not (environments and settings.verify) or settings.verify_frameworks == "false":
        return []
    job.say("Running the GPU packages")
    return job.machine.run_packages(
        PackageRuns(
            {**facts, "environments": environments},
            settings.environments,
            settings.verify_timeout,
            settings.verify_gpus,
            settings.verify_busy_gpus,
        )
    )


def _end_of_runs(facts: Facts) -> float | None:
    """The time of the last run, to order the repair after it. Only the facts list runs on a store without root."""
    return facts["runs"][-1]["moment"] if facts["runs"] else None


def repair_of_nothing(job: Job) -> RepairChange:
    settings = job.settings
    if not settings.environments:
        raise GpuFleetError("A repair changes only the environments that you name. Give them in gpu_environments.")
    paths = [item["path"] for item in settings.environments]
    return RepairChange(job.run, when_busy=settings.when_busy, environments=paths, system_wide=settings.system_wide)


def _plan(
    job: Job, facts: Facts, named: Mapping[str, NamedPath], state: Mapping[str, Examined]
) -> tuple[list[Repair], dict[str, list[Finding]]]:
    """A repair for each site folder that has something to fix, and by environment the findings that they must cure."""
    repairs: dict[tuple[str | None, str], Repair] = {}
    cures: dict[str, list[Finding]] = {}
    notes = list(job.result["notes"])
    for environment in (it for it in facts["environments"] if it["path"] in named):
        path, index = environment["path"], partial(job.index_for, environment)
        plan = RepairPlanner(environment, index, job.target, named[path]["env"] is not None).plan(state[path].findings)
        notes += plan.notes
        for item in plan.repairs:
            # Several environments may have the same folder on PYTHONPATH, and it is changed once.
            key = item.site, repr((item.install, item.remove) if item.is_target else item)
            if repairs.setdefault(key, item) is item:
                cures.setdefault(path, []).extend(plan.cures)
    job.result["notes"] = list(dict.fromkeys(notes))
    return list(repairs.values()), cures


def _keep_what_helped(
    job: Job,
    change: RepairChange,
    before: Facts,
    earlier: Mapping[str, Examined],
    cures: Mapping[str, Sequence[Finding]],
) -> None:
    after = job.observe()
    repaired = {
        it["path"] for it in after["environments"] if it["path"] in cures and it["repairs"]["last_run"] == job.run
    }
    later = examined(_run_packages(job, after, repaired), after)
    removed = {name for it in change.repairs for name in it.remove}
    unseen = cures.keys() - {it["path"] for it in after["environments"]}
    reasons = {path: f"The repair made things worse: {path} can no longer be read." for path in sorted(unseen)}
    for path in (path for path in cures if path in repaired):
        if harm := packages_lost(path, removed, before, after) + harm_done(earlier[path], later[path]):
            reasons[path] = f"The repair made things worse: {'; '.join(harm)}."
        elif left := uncured(cures[path], earlier[path], later[path]):
            reasons[path] = f"The repair cured nothing: {'; '.join(left)}."
        elif all(check["status"] == SKIPPED for check in later[path].checks):
            why = "".join(f": {check['detail']}" for check in later[path].checks[:1])
            job.note(f"After the repair, {path} was only read, and its packages were not run{why}.")
        elif skipped := not_run_again(earlier[path], later[path]):
            job.note(f"The repair of {path} is not proven, since afterwards {'; '.join(skipped)}.")
    kept = repaired - reasons.keys()
    others = [check for check in job.result["checks"] if check["subject"] not in kept]
    job.result["checks"] = others + [check for path in cures if path in kept for check in later[path].checks]
    if not reasons:
        return
    job.fail(GpuFleetError(" ".join(reasons.values())))
    undoing = replace(change, state="taken_back", when_busy="proceed", environments=list(reasons), repairs=())
    job.apply(job.machine.repair, undoing)
    job.result["error"] = f"{job.result['error']} It was rolled back there. Fix this one by hand."
    if not kept:
        job.result["outcome"] = TAKEN_BACK


def undo(job: Job, only_run: str | None = None) -> None:
    """Rolls back the last repair of each named environment. With `only_run`, only if that run made it."""
    change, facts = repair_of_nothing(job), job.observe()
    last_runs = {it["path"]: it["repairs"]["last_run"] for it in facts["environments"] if it["named"]}
    require_readable_repairs(facts, last_runs)
    for path, run in last_runs.items():
        if run and only_run in (None, run):
            job.apply(job.machine.repair, replace(change, run=run, state=ROLLBACK, environments=[path]))
