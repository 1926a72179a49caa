"""A job's plan for the driver, with NVIDIA's index and the lock file."""

from __future__ import annotations

from datetime import date

from ...module_utils._errors import BusyError, GpuFleetError
from ...module_utils._model.driver import DriverHost
from ...module_utils._model.facts import Facts, Os
from .._catalog.package_index import Index
from .._catalog.sources import INDEX_FORMATS
from .._driver_settings import AUTO, DriverSettings
from .._knowledge.systems import system_for
from .._planning.driver.locking import DriverLock
from .._planning.driver.plan import DriverPlan
from .._planning.driver.planner import plan_driver
from .._planning.lock import LockFile
from .job import Job
from .upstream import Upstream


def plan_driver_for(job: Job, its: DriverSettings, facts: Facts, host: DriverHost) -> DriverPlan:
    settings, system = job.settings, facts["os"]
    file = LockFile(settings.lock_file, job.upstream().cache) if settings.lock_file else None
    name, drivers = file.drivers_for(system) if file else ("", [])

    def read_index() -> Index | None:
        try:
            return nvidias_index(system, job.upstream())
        except GpuFleetError as error:
            # An outage must not change a plan, so the distribution's packages are never taken in its place unasked.
            advice = " For the distribution's own driver, set gpu_driver_source=distribution." * (its.source == AUTO)
            raise GpuFleetError(f"{error}{advice}") from error

    lock = DriverLock(drivers, name) if drivers else None
    plan = plan_driver(its, settings, facts, host, read_index, today=date.today(), lock=lock)
    job.result["request"], job.result["plan"] = plan.request, list(plan.entries)
    job.result["notes"] += plan.notes
    if plan.busy and not job.check_mode:
        raise BusyError(plan.busy)
    if plan.busy:  # this may be the plan that comes before a drain
        job.note(f"As things stand, this would be refused. {plan.busy}")
    if (
        file
        and plan.change
        and plan.change["is_ours"]
        and not job.check_mode
        and file.record_driver(system, plan.change)
    ):
        job.note(f"This driver is now locked in {file.path}.")
    return plan


def nvidias_index(described: Os, upstream: Upstream) -> Index | None:
    """None for a system that NVIDIA has no repository for."""
    system = system_for(described)
    if system is None:
        return None
    return INDEX_FORMATS[system.manager].read(upstream.mirror, system.folder(described["architecture"]), upstream.cache)
