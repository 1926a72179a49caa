"""Earlier reports, in history/, and seen.json, which is made from them and spares a run from reading them all."""

from __future__ import annotations

import contextlib
import fcntl
import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from .._jobs.result import result_from
from .files import write_file, writing
from .memory import Memory, blank_memory, remember
from .schema import HostEntry, Report
from .snapshot import Item
from .summary import summarise

_FORMAT = 1  # of seen.json. One of another format is made anew
_ARCHIVES = "[0-9]*T[0-9]*Z-*.json.gz"
_DAMAGE = (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError)


@contextlib.contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Runs that end together take turns, so that each finds the other in the history."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # a network file system may have no such locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class History:
    """With a `keep` of 0 it neither reads nor writes."""

    def __init__(self, folder: Path, keep: int, warn: Callable[[str], None]) -> None:
        self._folder, self._keep, self._warn = folder, keep, warn
        self.memory = (self._read_seen() or self._read_reports()) if keep else blank_memory()

    def add(self, report: Report) -> None:
        if not self._keep:
            return
        self._archive(report)
        remember(self.memory, report["summary"], report["hosts"])
        self.memory["runs"] = self.memory["runs"][-self._keep - 1 :]  # a further report of this run needs the last
        write_file(self._folder / "seen.json", json.dumps({"format": _FORMAT, **self.memory}))
        for path in self._archives()[: -self._keep]:
            with writing(path):
                path.unlink()

    def _archives(self) -> list[Path]:
        return sorted((self._folder / "history").glob(_ARCHIVES))

    def _archive(self, report: Report) -> None:
        packed = gzip.compress(json.dumps(report).encode(), compresslevel=3)
        write_file(self._folder / f"history/{report['run']}.json.gz", packed)

    def _read_seen(self) -> Memory | None:
        with contextlib.suppress(*_DAMAGE):
            stored = json.loads((self._folder / "seen.json").read_bytes())
            if stored["format"] == _FORMAT:
                for sighting in (it for its in stored["hosts"].values() for it in its):
                    for items in (sighting["snapshot"] or {}).values():
                        items.update({what: Item(*item) for what, item in items.items()})
                return {"runs": stored["runs"], "hosts": stored["hosts"], "last_change": stored["last_change"]}
        return None

    def _read_reports(self) -> Memory:
        """report.json may be in no archive yet: release 0.1 kept none."""
        memory = blank_memory()
        for path in (*self._archives(), *self._folder.glob("report.json")):
            try:
                is_archive = path.suffix == ".gz"
                report: Report = json.loads(gzip.decompress(path.read_bytes()) if is_archive else path.read_bytes())
                _remember_report(memory, report)
            except _DAMAGE as error:
                self._warn(f"{path} cannot be read as a report ({error!r}), so the history goes on without it.")
                continue
            if not is_archive:
                self._archive(report)
        return memory


def _remember_report(memory: Memory, report: Report) -> None:
    check_mode = report["check_mode"]
    hosts = {name: cast("HostEntry", {**entry, **result_from(entry)}) for name, entry in report["hosts"].items()}
    summary = summarise(report["run"], hosts, report["fleet"]["findings"], check_mode=check_mode)
    remember(memory, summary, hosts)
