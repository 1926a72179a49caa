"""Where an environment keeps its repairs: a folder named for each run, and `RUN.undone` after a rollback."""

from __future__ import annotations

import os

from .._files import list_folder
from .._model.records import LastRuns

FOLDER = ".gpufleet-repair"


def describe_repairs(prefix: str) -> LastRuns:
    names = list_folder(f"{prefix}/{FOLDER}")
    done = [name for name in names if name[0] != "." and os.path.exists(f"{prefix}/{FOLDER}/{name}/done")]
    undone = [name[: -len(".undone")] for name in names if name.endswith(".undone")]
    return {"last_run": max(done, default=None), "undone_run": max(undone, default=None)}
