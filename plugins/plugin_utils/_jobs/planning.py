"""A job's plan: the builds that the request calls for, unless they would break what works."""

from __future__ import annotations

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.facts import Facts
from .._planning import forecast
from .._planning.host import Host
from .._planning.lock import LockFile
from .._planning.plan import Plan
from .._planning.planner import make_plan
from .._planning.suggestion import suggestion
from .job import Job


def plan_for(job: Job, facts: Facts) -> Plan:
    """It goes to the host only to ask what a plan that changes something would break."""
    settings, upstream = job.settings, job.upstream()
    lock = LockFile(settings.lock_file, upstream.cache) if settings.lock_file else None
    locked = lock.catalog(facts["os"], settings.mirror_url) if lock else None
    plan = make_plan(settings, facts, locked or upstream.catalog(facts))
    job.result["request"], job.result["plan"] = plan.request, [step.entry() for step in plan.steps]
    job.result["notes"] += plan.notes
    if not plan.request:
        job.note(suggestion(facts, job.target))
        return plan
    _require_no_breakage(job, plan, facts)
    if lock and not locked and settings.state == "present" and not job.check_mode:
        lock.record(facts["os"], plan, lambda wheel: upstream.downloads.wheel(wheel, Host(facts).platform)[1])
        job.note(f"These builds are now locked in {lock.path}.")
    return plan


def _require_no_breakage(job: Job, plan: Plan, facts: Facts) -> None:
    planned = forecast.planned_files(plan, facts, job.settings)
    afterwards = job.machine.observe(job.scope, planned) if planned else facts
    broken = forecast.breakage(facts, afterwards) if planned else []
    broken = [error for error in broken if error.consumer not in plan.given_up]
    job.result["notes"] += forecast.frameworks_not_helped(plan, afterwards, job.target)
    if broken and not job.settings.allow_breakage:
        raise GpuFleetError(forecast.refusal(broken))
    job.result["notes"] += [f"As gpu_allow_breakage allows, afterwards {error.message}." for error in broken]
