"""One change of a host's driver, forwards or back: its packages, then its start, then the proof."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._driver.holders import in_words
from ...module_utils._errors import GpuFleetError
from ...module_utils._model.driver import DriverSet
from .driver_proof import faults_of
from .job import Job
from .machine import ROLLBACK, Applied, DriverChange


def going_back(job: Job, run: str) -> DriverChange:
    """With the driver that the host will have afterwards. A run that has been undone may still wait for its reboot."""
    record = job.machine.survey_driver(offers=False)["record"]
    driver = record["earlier"] if record["last_run"] == run else record["current"]
    return DriverChange(run, ROLLBACK, when_busy=job.settings.when_busy, driver=driver)


def bring_up(job: Job, change: DriverChange, *, may_reboot: bool) -> None:
    """For packages that are in place: a reload, else a reboot, else `reboot_required`."""
    reason = job.apply(job.machine.start_driver, change).reboot_reason
    obstacle = reason and _why_no_reboot(job, may_reboot)
    job.result["reboot_required"] = bool(obstacle)
    if obstacle:
        job.note(f"The host needs a reboot, since {reason}. {obstacle}")
        return
    if reason:
        _reboot(job, change, reason)
    if change.driver and not job.check_mode:
        _prove(job, change.driver)


def _why_no_reboot(job: Job, may_reboot: bool) -> str | None:
    if not may_reboot:
        return "Reboot it and run this again, or set gpu_driver_reboot=true."
    holders = job.machine.survey_driver(offers=False)["holders"] if job.settings.when_busy == "refuse" else []
    if holders:
        return f"That would end {in_words(holders)}. Run this again after that, or set gpu_when_busy=proceed."
    return None


def _reboot(job: Job, change: DriverChange, reason: str) -> None:
    def reboot(_: DriverChange) -> Applied:
        if not job.check_mode:
            job.say(f"{job.target.host}: rebooting, since {reason}")
            job.machine.reboot()
        return Applied([f"reboot, since {reason}"])

    job.apply(reboot, change)
    still = None if job.check_mode else job.apply(job.machine.start_driver, change).reboot_reason
    if still:
        raise GpuFleetError(f"Even after a reboot, {still}. Something loads it early; look in the initramfs.")


def _prove(job: Job, driver: DriverSet) -> None:
    faults = faults_of(driver, job.facts())
    if faults:
        raise GpuFleetError(f"The driver {driver['version']} does not work: {'; '.join(faults)}.")


def take_back_driver(job: Job, *, may_reboot: bool) -> None:
    """Jobs that are running did not stop the change, so they do not stop its end."""
    change = going_back(job, job.run)
    job.apply(job.machine.driver_packages, replace(change, when_busy="proceed"))
    bring_up(job, change, may_reboot=may_reboot)
