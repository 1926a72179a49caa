"""Brings a host to its plan. All of it is checked first, and what comes is in place before anything goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._managers import MANAGERS
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import JOURNAL, PACKAGES, STORE, PackageSet
from .._catalog.downloads import in_mib
from .._diagnosis.evidence import listed
from .._planning.plan import INSTALL, KEEP, REMOVE, Plan
from .._planning.runs import require_readable
from .job import Job
from .machine import ABSENT, PackageChange, StepFailed, StoreChange
from .planning import plan_for
from .result import TAKEN_BACK
from .rollback import take_back
from .verify import ChecksFailed, confirm

_KEPT_FOR_A_TAKE_BACK = 2


def install(job: Job, tools: Sequence[str] = ()) -> None:
    facts, settings = job.observe(), job.settings
    if settings.components or settings.frameworks:
        require_readable(facts, [STORE, JOURNAL, PACKAGES] if settings.system_wide else [STORE])
    plan = plan_for(job, facts)
    if not plan.request:
        return
    adding, store, removing = _changes_for(job, plan, facts, tools)
    removing = _rehearse(job, plan, store, removing)

    # The generation before stays until the checks have passed, however few are to be kept.
    cautious = replace(store, keep_generations=max(store.keep_generations, _KEPT_FOR_A_TAKE_BACK))
    if adding.sets or adding.tools:
        _announce_downloads(job, plan)
        job.apply(job.machine.packages, adding)
    job.apply(job.machine.store, store if job.check_mode else cautious)
    if removing:
        job.apply(job.machine.packages, removing)
        # For the toolkit's links, whose places the packages had, and for a profile that may name their nvcc.
        if (store.archives or facts["store"]["profile"]) and not job.check_mode:
            job.apply(job.machine.store, cautious)
    _confirm_or_take_back(job, plan)
    if cautious != store and not job.check_mode and not job.result["error"]:
        job.apply(job.machine.store, store)


def _changes_for(
    job: Job, plan: Plan, facts: Facts, tools: Sequence[str]
) -> tuple[PackageChange, StoreChange, PackageChange | None]:
    settings = job.settings
    packages = PackageChange(job.run, replace_unmanaged=settings.replace_unmanaged, when_busy=settings.when_busy)
    adding = replace(
        packages,
        sets=plan.package_sets(INSTALL, KEEP),
        tools=tools,
        repository_for=facts["os"] if plan.package_sets(INSTALL) else None,
        repo_key=settings.repo_key,
    )
    store = StoreChange(
        job.run,
        replace_unmanaged=settings.replace_unmanaged,
        when_busy=settings.when_busy,
        prefix=settings.prefix,
        system_wide=settings.system_wide,
        timeout=settings.verify_timeout,
        archives=plan.archives(INSTALL, KEEP),
        remove=plan.archives(REMOVE),
        keep_generations=settings.keep_generations,
        keep_days=settings.keep_days,
        profile=settings.profile,
        download_on=settings.download_on,
    )
    leaving = plan.package_sets(REMOVE)
    return adding, store, replace(packages, state=ABSENT, sets=leaving) if leaving else None


def _rehearse(job: Job, plan: Plan, store: StoreChange, removing: PackageChange | None) -> PackageChange | None:
    """The first step checks itself, and the later ones are checked here. Returns the removal, if it can go ahead."""
    if plan.package_sets(INSTALL) and not job.check_mode:
        job.rehearse(job.machine.store, store)
    if removing is None:
        return None
    try:
        job.rehearse(job.machine.packages, removing)
    except StepFailed as failure:
        if not failure.is_busy or job.settings.state == ABSENT:
            raise
        # The store's copy comes first for new jobs, and the packages do no harm behind it.
        _keep_for_now(job, removing.sets)
        return None
    return removing


def _keep_for_now(job: Job, sets: Sequence[PackageSet]) -> None:
    waiting = {(item["component"], item["version"]) for item in sets}
    for entry in job.result["plan"]:
        is_waiting = entry["source"] in MANAGERS and (entry["component"], entry["version"]) in waiting
        if is_waiting and entry["action"] == REMOVE:
            entry["action"], entry["why"] = KEEP, "a running job uses these packages"
    names = listed(f"{component} {version}" for component, version in sorted(waiting))
    job.note(f"The packages of {names} stay while a job uses them. The same request removes them once it has ended.")


def _announce_downloads(job: Job, plan: Plan) -> None:
    fetched = [step for step in plan.steps if step.package_set and step.size]
    if fetched and not job.check_mode:
        names = listed(f"{step.component} {step.version}" for step in fetched)
        size = in_mib(sum(step.size or 0 for step in fetched))
        job.say(f"{job.target.host}: {fetched[0].source} will fetch {names} ({size})")


def _confirm_or_take_back(job: Job, plan: Plan) -> None:
    """Only a failure that is the fault of what this run installed takes it back. A sick GPU blames nothing."""
    try:
        confirm(job, plan.others_libraries())
    except ChecksFailed as failure:
        if not failure.blamed & {step.component for step in plan.steps if step.action == INSTALL}:
            raise
        job.fail(failure)
        if take_back(job):
            job.result["outcome"] = TAKEN_BACK
