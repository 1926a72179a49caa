"""Takes back the last repair of each named environment, whatever else has run on the host since."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import is_within
from .job import Job
from .machine import ROLLBACK
from .repair import repair_of_nothing


def undo(job: Job) -> None:
    facts = job.observe()
    last_runs = {it["path"]: it["repairs"]["last_run"] for it in facts["environments"] if it["named"]}
    for record in facts["unreadable_records"]:
        if any(is_within(record["file"], path) for path in last_runs):
            raise GpuFleetError(f"Nothing was changed: {record['message']}")
    for path, run in last_runs.items():
        if run:
            job.apply(job.machine.repair, replace(repair_of_nothing(job), run=run, state=ROLLBACK, environments=[path]))
