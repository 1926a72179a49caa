"""An exchange of files in an environment that can be undone from any point.

What comes in is written under new/ first. Then the journal is saved, what goes is renamed into old/, and what comes
is renamed out of new/. So the place of each file tells how far it got.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import time
from typing import Iterable, Iterator, Sequence

from .._errors import GpuFleetError
from .._files import flush, flush_folders, list_folder, remove_if_present, replace_text
from .._records import reading_record
from .permissions import copy_permissions, with_parents

FORMAT = 1
FOLDER = ".gpufleet-repair"
DISCARDED = ".discarded"


class Swap:
    def __init__(self, prefix: str, run: str) -> None:
        self.prefix, self.run, self.folder = prefix, run, f"{prefix}/{FOLDER}/{run}"
        self.going: dict[str, None] = {}  # paths relative to the prefix, as are the keys below
        self.coming: dict[str, list[int]] = {}  # with the size and time of each file, to notice later changes
        self.time: float | None = None

    def stage(self, path: str) -> str:
        """Where to write the file that is to be at `path`."""
        self.take_away(path)
        self.coming[os.path.relpath(path, self.prefix)] = []
        return with_parents(f"{self.folder}/new/{os.path.relpath(path, self.prefix)}")

    def take_away(self, path: str) -> None:
        """Files only: in a container, a folder of the image cannot be renamed."""
        if os.path.lexists(path):
            self.going[os.path.relpath(path, self.prefix)] = None

    def commit(self) -> None:
        for name in self.coming:
            copy_permissions(f"{self.folder}/new/{name}", f"{self.prefix}/{name}")
        self.coming = {name: _stamp(f"{self.folder}/new/{name}") for name in self.coming}
        flush_folders(f"{self.folder}/new")
        journal = {"format": FORMAT, "time": time.time(), "going": list(self.going), "coming": self.coming}
        replace_text(with_parents(f"{self.folder}/journal.json"), json.dumps(journal, indent=1))
        for name in self.going:
            os.rename(f"{self.prefix}/{name}", with_parents(f"{self.folder}/old/{name}"))
        for name in self.coming:
            os.rename(f"{self.folder}/new/{name}", with_parents(f"{self.prefix}/{name}"))
        self._remove_emptied_folders(self.going)
        for folder in {os.path.dirname(f"{self.prefix}/{name}") for name in self.coming}:
            flush(folder)
        replace_text(f"{self.folder}/done", "")

    @property
    def is_done(self) -> bool:
        return os.path.exists(f"{self.folder}/done")

    @property
    def has_begun(self) -> bool:
        return os.path.lexists(f"{self.folder}/journal.json") or self.is_done

    def load(self) -> Swap:
        """With no journal, nothing has moved yet. A journal that is there must be whole: it alone tells what has."""
        path = f"{self.folder}/journal.json"
        if self.has_begun:
            with reading_record(path, FORMAT, f"The files that the repair replaced are in {self.folder}/old.") as data:
                self.going = dict.fromkeys(map(str, data["going"]))
                self.coming = {name: list(stamp) for name, stamp in data["coming"].items()}
                self.time = data.get("time") and float(data["time"])
        return self

    def require_undoable(self, undone_first: Sequence[Swap] = ()) -> None:
        """`undone_first` are later swaps, the oldest first, that are taken as undone although they are not yet."""

        def place(name: str) -> str:
            later = next((swap for swap in undone_first if name in swap.going or name in swap.coming), None)
            return f"{later.folder}/old/{name}" if later else f"{self.prefix}/{name}"

        lost = [name for name in self.going if not os.path.lexists(f"{self.folder}/old/{name}")]
        lost = [name for name in lost if "/__pycache__/" not in name]
        if lost:
            raise GpuFleetError(
                f"{self.folder}/old/{lost[0]} is gone, so the repair cannot be undone, and nothing was changed. "
                "Install the version that you want with pip."
            )
        altered = [name for name, stamp in self.coming.items() if _stamp(place(name)) != stamp]
        altered += [name for name in self.going if name not in self.coming and os.path.lexists(place(name))]
        altered = [name for name in altered if "/__pycache__/" not in name]
        if altered:
            raise GpuFleetError(
                f"{self.prefix}/{altered[0]} has changed since the repair, so undoing it would mix two installs. "
                f"Install the version that you want with pip; the earlier files are in {self.folder}/old."
            )

    def undo(self) -> None:
        if not os.path.exists(f"{self.folder}/journal.json"):  # nothing has moved yet
            self.forget()
            return
        remove_if_present(f"{self.folder}/done")
        for name in self.coming:
            if not os.path.lexists(f"{self.folder}/new/{name}") and os.path.lexists(f"{self.prefix}/{name}"):
                for compiled in compiled_from(f"{self.prefix}/{name}"):
                    remove_if_present(compiled)
                os.rename(f"{self.prefix}/{name}", with_parents(f"{self.folder}/new/{name}"))
        for name in self.going:
            if os.path.lexists(f"{self.folder}/old/{name}"):
                os.rename(f"{self.folder}/old/{name}", with_parents(f"{self.prefix}/{name}"))
        for folder in {os.path.dirname(f"{self.prefix}/{name}") for name in self.going}:
            if os.path.isdir(folder):
                flush(folder)
        self._remove_emptied_folders(self.coming)
        self.forget()

    def _remove_emptied_folders(self, names: Iterable[str]) -> None:
        """pip would take an empty .dist-info for a broken package, and Python an empty folder for a package."""
        for folder in {os.path.dirname(name) for name in names if "-packages/" in name}:
            with contextlib.suppress(OSError):
                os.rmdir(f"{self.prefix}/{folder}/__pycache__")
            with contextlib.suppress(OSError):
                os.removedirs(f"{self.prefix}/{folder}")

    def forget(self) -> None:
        # In one step: a record that had lost only some of its files would be taken for a damaged or interrupted one.
        discarded = f"{os.path.dirname(self.folder)}/{DISCARDED}"
        shutil.rmtree(discarded, ignore_errors=True)
        if os.path.isdir(self.folder):
            os.rename(self.folder, discarded)
            shutil.rmtree(discarded, ignore_errors=True)


def recorded(prefix: str) -> list[Swap]:
    """The oldest first."""
    runs = [name for name in list_folder(f"{prefix}/{FOLDER}") if os.path.isdir(f"{prefix}/{FOLDER}/{name}")]
    swaps = [Swap(prefix, run).load() for run in runs if run != DISCARDED]
    return sorted(swaps, key=lambda swap: (swap.time or 0, swap.folder))


@contextlib.contextmanager
def exclusive(prefix: str) -> Iterator[None]:
    descriptor = os.open(prefix, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        shutil.rmtree(f"{prefix}/{FOLDER}/{DISCARDED}", ignore_errors=True)
        with contextlib.suppress(OSError):
            os.rmdir(f"{prefix}/{FOLDER}")
        os.close(descriptor)


def compiled_from(path: str) -> list[str]:
    """The byte code that Python has written for a source, which no RECORD need list."""
    folder, name = os.path.split(path)
    names = list_folder(f"{folder}/__pycache__") if name.endswith(".py") else []
    return [f"{folder}/__pycache__/{it}" for it in names if it.startswith(name[:-2])]


def _stamp(path: str) -> list[int]:
    return [os.path.getsize(path), os.stat(path).st_mtime_ns] if os.path.isfile(path) else []
