"""Brings a host to the driver of its plan. A host on which that fails returns to the driver that it had."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.records import DRIVER, JOURNAL
from .._diagnosis.driver_health import has_gpus_for_cuda
from .._driver_settings import DriverSettings
from .._planning.plan import REMOVE
from .._planning.runs import require_readable
from .connection import HostLost
from .driver_change import bring_up, take_back_driver
from .job import Job
from .machine import ABSENT, PRESENT, DriverChange
from .planning_driver import plan_driver_for
from .result import TAKEN_BACK


def driver(job: Job, its: DriverSettings) -> None:
    facts, settings = job.observe(), job.settings
    require_readable(facts, [JOURNAL, DRIVER])
    host = job.machine.survey_driver(offers=its.state == PRESENT and has_gpus_for_cuda(facts))
    plan = plan_driver_for(job, its, facts, host)
    if plan.change is None and plan.action != REMOVE:
        return
    change = DriverChange(
        job.run,
        PRESENT if plan.change else ABSENT,
        replace_unmanaged=settings.replace_unmanaged,
        when_busy=settings.when_busy,
        driver=plan.change,
        repository_for=facts["os"] if plan.needs_repository else None,
        repo_key=settings.repo_key,
    )
    is_new = plan.change and plan.change != host["record"]["current"]
    if change.repository_for and is_new and not job.check_mode:  # so that a refusal leaves no repository behind
        job.rehearse(job.machine.driver_packages, change)
    try:
        # A check goes on past GPUs that are in use. The plan has noted them, and a drain may yet free them.
        job.apply(job.machine.driver_packages, replace(change, when_busy="proceed") if job.check_mode else change)
        bring_up(job, change, may_reboot=its.reboot)
    except HostLost:
        raise
    except GpuFleetError as failure:
        job.fail(failure)
        if plan.change and not job.check_mode:
            _return_to_the_earlier_driver(job, its)


def _return_to_the_earlier_driver(job: Job, its: DriverSettings) -> None:
    record = job.machine.survey_driver(offers=False)["record"]
    if record["last_run"] == job.run:
        job.say(f"{job.target.host}: returning to the driver that it had")
        take_back_driver(job, may_reboot=its.reboot)
        job.result["outcome"] = TAKEN_BACK
    elif record["last_run"] is not None:
        job.note(f"This run changed no package. rollback.yml undoes run {record['last_run']}, the last one that did.")
