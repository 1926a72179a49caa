"""The order of a host's runs, and what each touched. docs/rollback.md describes the file.

It is only an index. Whether a change can be undone is told by the record that belongs to it: the store's, the
packages' or the environment's. An entry is written before its change, so a run that is killed is not lost.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pwd
import re
import time
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Callable, Iterator

from ._files import replace_bytes
from ._model.records import BEGUN, UNDONE
from ._records import reading_record

FORMAT = 1
SYSTEM_JOURNAL = "/var/lib/gpufleet/runs.json"
_MOST_ENTRIES = 300
_ADVICE = "Or delete it: a rollback then goes by the records of the store and of the packages."

Note = Callable[[str, str], None]  # takes a run's name and the state that its change has reached


@dataclass
class JournalEntry:
    run: str
    time: float
    kind: str
    path: str | None
    state: str


def user_journal() -> str:
    """For repairs that are made without root."""
    try:
        home = pwd.getpwuid(os.geteuid()).pw_dir  # not HOME, which sudo may leave as the caller's
    except KeyError:
        home = os.path.expanduser("~")
    return os.path.join(os.environ.get("XDG_STATE_HOME") or f"{home}/.local/state", "gpufleet/runs.json")


def read_journal(path: str) -> list[JournalEntry]:
    """The oldest first."""
    if not os.path.lexists(path):
        return []
    with reading_record(path, FORMAT, _ADVICE) as data:
        return [
            JournalEntry(
                str(it["run"]), float(it["time"]), str(it["kind"]), it["path"] and str(it["path"]), str(it["state"])
            )
            for it in data["changes"]
        ]


def noting(journal: str, kind: str, path: str | None = None) -> Note:
    def note(run: str, state: str) -> None:
        # Where it cannot be written, as in a read-only home, the change's own record still tells its time.
        with contextlib.suppress(OSError), _locked(os.path.dirname(journal)):
            entries = _with(read_journal(journal), JournalEntry(run, time.time(), kind, path, state))
            text = json.dumps({"format": FORMAT, "changes": [asdict(it) for it in entries[-_MOST_ENTRIES:]]}, indent=1)
            replace_bytes(journal, f"{text}\n".encode(), 0o644)

    return note


def time_in_name(run: str) -> float | None:
    """Release 0.1.0 kept no times, but its run ids begin with one: 20261225T072525Z-3a964a."""
    found = re.match(r"([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})Z-([0-9]{2})", run)
    with contextlib.suppress(ValueError):
        if found:
            return datetime.fromisoformat("{}-{}-{}T{}:{}:{}.{}0+00:00".format(*found.groups())).timestamp()
    return None


def no_note(run: str, state: str) -> None:
    """For a change that no journal lists."""


def _with(entries: list[JournalEntry], new: JournalEntry) -> list[JournalEntry]:
    if new.state == BEGUN:
        # A clock may be set back, and the order must not follow it.
        new.time = max([new.time, *(entry.time + 1e-6 for entry in entries[-1:])])
        return [*entries, new]
    for entry in reversed(entries):
        if (entry.run, entry.kind, entry.path) == (new.run, new.kind, new.path):
            entry.state = new.state
            if new.state != UNDONE or not new.run:  # the changes of one named run are undone together
                break
    return entries


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    umask = os.umask(0o022)
    try:
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    finally:
        os.umask(umask)
