"""Where an environment keeps its repairs: a folder named for each run, and `RUN.undone` after a rollback."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._files import read_text, replace_text
from .._runs import time_in_name
from .swap import DISCARDED, FOLDER, Swap

_UNDONE = ".undone"


class RepairRecord(NamedTuple):
    run: str
    time: float
    is_undone: bool
    is_journaled: bool  # release 0.1.0 kept no journal of runs


def repairs_in(prefix: str) -> list[RepairRecord]:
    """The oldest first. One that was interrupted counts as made, since there is something to undo."""
    try:
        names = os.listdir(f"{prefix}/{FOLDER}")
    except (FileNotFoundError, NotADirectoryError):
        return []
    records: dict[str, RepairRecord] = {}
    for name in names:
        path = f"{prefix}/{FOLDER}/{name}"
        if name.endswith(_UNDONE):
            run = name[: -len(_UNDONE)]
            time = _time_in(read_text(path))
            when = time or time_in_name(run) or os.path.getmtime(path)
            records.setdefault(run, RepairRecord(run, when, True, time is not None))
        elif name != DISCARDED and Swap(prefix, name).has_begun:
            time = Swap(prefix, name).load().time
            when = time or time_in_name(name) or os.path.getmtime(f"{path}/journal.json")
            records[name] = RepairRecord(name, when, False, time is not None)
    return sorted(records.values(), key=lambda record: record.time)


def mark_undone(swap: Swap) -> None:
    """By this mark, the next rollback knows not to go further back."""
    replace_text(swap.folder + _UNDONE, "" if swap.time is None else f"{swap.time}\n")


def _time_in(mark: str) -> float | None:
    return float(mark) if re.fullmatch(r"[0-9]{1,11}\.[0-9]+\n", mark) else None
