"""Whether a playbook should ask for root. What is the connecting user's own needs none."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import GpuFleetError
from .._planning.runs import run_to_undo
from .connection import HostLost
from .job import Job
from .repair import repair_of_nothing


def needs_root(job: Job) -> bool:
    """For a job that changes a host, asked as the user who connects."""
    if not job.settings.system_wide:
        return False
    try:
        if job.name == "repair":
            return not job.rehearse(job.machine.repair, repair_of_nothing(job)).writable
        if job.name == "rollback":
            facts = job.machine.observe(replace(job.scope, discover=False))
            run = run_to_undo(facts, job.settings)
            return not (all(part["writable"] for part in run["parts"]) if run else facts["store"]["private"])
    except HostLost:
        raise
    except GpuFleetError:  # root may see more, and the job says what is wrong if it does not
        return True
    return True
