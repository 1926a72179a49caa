"""Takes back the last repair of each named environment, whatever else has run on the host since."""

from __future__ import annotations

from dataclasses import replace

from .._planning.runs import require_readable_repairs
from .job import Job
from .machine import ROLLBACK
from .repair import repair_of_nothing


def undo(job: Job) -> None:
    facts = job.observe()
    last_runs = {it["path"]: it["repairs"]["last_run"] for it in facts["environments"] if it["named"]}
    require_readable_repairs(facts, last_runs)
    for path, run in last_runs.items():
        if run:
            job.apply(job.machine.repair, replace(repair_of_nothing(job), run=run, state=ROLLBACK, environments=[path]))
