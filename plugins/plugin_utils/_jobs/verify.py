"""The jobs that change nothing: audit and verify."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.archive import LibraryEntry
from ...module_utils._model.check import FAILED, CheckEntry
from .job import Job
from .machine import Verification

READING_JOBS = ("audit", "verify")


class ChecksFailed(GpuFleetError):
    def __init__(self, checks: Sequence[CheckEntry]) -> None:
        super().__init__(" ".join(f"The check '{check['name']}' failed: {check['detail']}." for check in checks))
        self.blamed = {check["blames"] for check in checks}


def audit(job: Job) -> None:
    job.observe()


def verify(job: Job) -> None:
    run_checks(job, libraries=None, checksums=True)


def confirm(job: Job, libraries: Sequence[LibraryEntry] | None) -> None:
    """After a change. Files were compared with their checksums as they were unpacked."""
    job.facts()
    is_only_planned = job.check_mode and job.result["changed"]
    if job.settings.verify and not is_only_planned:
        run_checks(job, libraries, checksums=False)


def run_checks(job: Job, libraries: Sequence[LibraryEntry] | None, *, checksums: bool) -> None:
    settings = job.settings
    checks = job.machine.verify(
        Verification(
            job.scope.prefix,
            job.facts(),
            libraries,
            checksums,
            settings.verify_timeout,
            settings.verify_gpus,
            settings.verify_busy_gpus,
            settings.verify_require_gpu,
            settings.verify_frameworks,
            settings.environments,
            settings.verify_mnist,
            settings.verify_commands,
        )
    )
    job.result["checks"] += checks
    failed = [check for check in checks if check["status"] == FAILED]
    if failed:
        raise ChecksFailed(failed)
