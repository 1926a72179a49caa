"""One stack is a job of its own, so that its failure costs the others nothing."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import replace

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import STORE
from .._planning.host import Host
from .._planning.lock import LockFile
from .._planning.plan import INSTALL, KEEP, REMOVE, Plan
from .._planning.runs import require_readable
from .._planning.stacks import oldest_system, plan_stack, plan_stack_removal, stack_facts
from .._stack_settings import Stack
from .connection import HostLost
from .job import Job
from .machine import ROLLBACK, StoreChange
from .mounters import StackOutcome, StacksFolder
from .result import TAKEN_BACK, UNCHANGED
from .verify import ChecksFailed, confirm

_KEPT_FOR_A_TAKE_BACK = 2


class _StackJob(Job):
    is_in_place = False

    def observe(self) -> Facts:
        """Nothing outside the stack is checked with it, or lends it a compiler."""
        facts = super().observe()
        require_readable(facts, [STORE])
        alone = self.result["facts"] = stack_facts(facts["store"], facts["os"])
        return alone

    def attempt_while_connected(self, work: Callable[[], None]) -> None:
        try:
            work()
        except HostLost:
            raise
        except GpuFleetError as error:
            self.fail(error)

    def written(self) -> StackOutcome:
        facts = self.result["facts"]
        generation = facts["store"]["generation"] if facts else None
        number = generation and generation.rpartition("/")[2]  # hosts may mount the folder in different places
        return {
            "result": {**self.result, "facts": None},
            "diffs": self.diffs,
            "generation": number,
            "is_in_place": self.is_in_place,
        }


def _job_for(job: Job, stack: Stack) -> _StackJob:
    settings = stack.settings(job.settings)
    its = _StackJob(job.name, job.machine, settings, job.run, job.target, job.upstream, job.check_mode, job.say)
    facts = job.result["facts"]
    if facts and stack.name in facts["stacks"]:  # this spares a look at the host for each stack
        its.result["facts"] = stack_facts(facts["stacks"][stack.name], facts["os"])
    return its


def write_stack(job: Job, stack: Stack, folder: StacksFolder) -> StackOutcome:
    its = _job_for(job, stack)
    its.attempt_while_connected(lambda: _write(its, stack.name, folder))
    return its.written()


def check_stack(job: Job, stack: Stack, done: StackOutcome, writer: str) -> StackOutcome:
    """What the writer did to the stack, it did for this host too. Only the checks are this host's own."""
    its = _job_for(job, stack)
    its.result = {**done["result"], "checks": [], "facts": its.result["facts"]}
    its.diffs = done["diffs"]
    if done["is_in_place"]:  # the writer's sick GPU is no fault of this host
        its.result["error"], its.result["outcome"] = None, UNCHANGED
    is_only_planned = job.check_mode and its.result["changed"]
    if done["is_in_place"] and not is_only_planned:
        its.attempt_while_connected(lambda: _check(its, done["generation"], writer))
    return its.written()


def _check(job: _StackJob, generation: str | None, writer: str) -> None:
    store = job.facts()["store"]
    seen = job.written()["generation"]
    if seen != generation:
        raise GpuFleetError(
            f"{writer} has generation {generation or 'none'} in {store['prefix']}, and this host sees "
            f"{seen or 'none'}. Check that it mounts the same folder. NFS may show a change a minute late."
        )
    if generation:
        confirm(job, [])


def _write(job: _StackJob, name: str, folder: StacksFolder) -> None:
    facts, settings = job.facts(), job.settings
    if settings.state == "present":
        folder.require_a_place()
    plan = _plan(job, name, facts, folder)
    # The generations of a stack that was removed stay for gpu_keep_days, and no longer.
    kept = 1 if settings.state == "absent" else max(settings.keep_generations, _KEPT_FOR_A_TAKE_BACK)
    change = StoreChange(
        job.run,
        when_busy=settings.when_busy,
        prefix=settings.prefix,
        system_wide=False,
        timeout=settings.verify_timeout,
        archives=plan.archives(INSTALL, KEEP),
        remove=plan.archives(REMOVE),
        keep_generations=kept,
        download_on=settings.download_on,
        keep_days=settings.keep_days,
        stack=True,
    )
    job.apply(job.machine.store, change)
    job.is_in_place = True
    if not change.archives:
        job.facts()  # for the other hosts, which compare the generation
        return
    try:
        confirm(job, [])
    except ChecksFailed as failure:
        if not failure.blamed & {step.component for step in plan.steps if step.action == INSTALL}:
            raise
        job.fail(failure)
        job.is_in_place = False
        job.apply(job.machine.store, replace(change, state=ROLLBACK, archives=(), remove=()))
        job.result["outcome"] = TAKEN_BACK
    else:
        if job.result["changed"] and not job.check_mode:
            job.note(
                f"To use it: module use {shlex.quote(f'{folder.root}/modulefiles')} && module load gpufleet/{name}"
            )


def _plan(job: Job, name: str, facts: Facts, folder: StacksFolder) -> Plan:
    settings, upstream = job.settings, job.upstream()
    if settings.state == "absent":
        plan = plan_stack_removal(facts)
    else:
        mounters = folder.mounters
        system = oldest_system(mounters)
        facts = {**facts, "os": system}
        lock = LockFile(settings.lock_file, upstream.cache, name) if settings.lock_file else None
        locked = lock.catalog(system, settings.mirror_url) if lock else None
        try:
            plan = plan_stack(settings, facts, mounters, locked or upstream.catalog(facts))
        except GpuFleetError as error:
            raise GpuFleetError(" ".join([str(error), *folder.remarks()])) from error
        plan.notes += folder.remarks() if any(step.action == INSTALL for step in plan.steps) else []
        if lock and not locked and not job.check_mode:
            lock.record(system, plan, lambda wheel: upstream.downloads.wheel(wheel, Host(facts).platform)[1])
            plan.notes.append(f"These builds are now locked in {lock.path}.")
    job.result["request"], job.result["plan"] = plan.request, [step.entry() for step in plan.steps]
    job.result["notes"] += plan.notes
    return plan
