"""An exchange of files in an environment that can be rolled back from any point.

What comes in is written under new/ first. Then the journal is saved, what goes is renamed into old/, and what comes
is renamed out of new/. So the place of each file tells how far it got.
"""

from __future__ import annotations

import contextlib
import csv
import hashlib
import os
import shutil
from itertools import takewhile
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from .._discovery.distributions import canonical
from .._errors import GpuFleetError
from .._model.changes import REPAIRS_FOLDER
from .._records.json_files import reading_record, record_text
from .._records.ownership import Description, describe, is_as_described, move_aside
from .._sharing.lock import HOLDER_LINK, LOCK_FILE, Lock
from .._system.files import (
    flush,
    flush_folders,
    is_within,
    list_folder,
    read_text,
    remove_if_empty,
    remove_if_present,
    replace_text,
)
from .project_files import COPIES, require_restorable, restore
from .rights import copy_permissions, with_parents

FORMAT = 1
DISCARDED = ".discarded"
LISTING = "listing.json"  # of the environment's files, for as long as its manager works in it
_PARTS = {"new", "old", "done", "journal.json", ".done.draft", ".journal.json.draft"}
_PARTS |= {COPIES, LISTING, f".{LISTING}.draft"}


class Swap:
    def __init__(self, prefix: str, run: str) -> None:
        self.prefix, self.run, self.folder = prefix, run, f"{prefix}/{REPAIRS_FOLDER}/{run}"
        self.going: dict[str, None] = {}  # paths relative to the prefix, as are the keys below
        self.coming: dict[str, Description] = {}
        self.projects: dict[str, str] = {}  # the project that each file belongs to
        self.time: float | None = None
        self.new_folders: list[str] = []  # that the environment's manager has made
        self.untouched: list[str] = []  # the RECORD files that it has left as they were
        self.project_files: dict[str, list[str]] = {}  # those that it has changed, with their digests before and after
        self.targets: dict[str, Swap] = {}  # the same repair's swaps in folders on PYTHONPATH
        self._inside: set[str] = set()

    def in_target(self, folder: str) -> Swap:
        """Such a folder has its own record, since a file cannot be renamed into another file system."""
        environment = hashlib.sha256(os.fsencode(os.path.realpath(self.prefix))).hexdigest()[:8]
        return self.targets.setdefault(folder, Swap(folder, f"{self.run}-{environment}"))

    def stage(self, path: str, project: str = "") -> str:
        """Where to write the file that is to be at `path`."""
        self.take_away(path, project)
        self.coming[os.path.relpath(path, self.prefix)] = {}
        return with_parents(f"{self.folder}/new/{os.path.relpath(path, self.prefix)}")

    def take_away(self, path: str, project: str) -> None:
        """Files only: in a container, a folder of the image cannot be renamed."""
        self.require_inside(path)
        self.projects[os.path.relpath(path, self.prefix)] = project
        if os.path.lexists(path):
            self.going[os.path.relpath(path, self.prefix)] = None

    def require_inside(self, path: str) -> None:
        """Refuses a path behind a link that leaves the environment, since another environment may share it."""
        folder = os.path.dirname(path)
        if folder not in self._inside and not is_within(os.path.realpath(folder), os.path.realpath(self.prefix)):
            raise GpuFleetError(
                f"{folder} leads through a link to {os.path.realpath(folder)}, which is outside {self.prefix}, so "
                "nothing was changed. Repair the environment that those files lie in, or replace the link by a copy."
            )
        self._inside.add(folder)

    def describe_coming(self, names: Iterable[str], folder: str) -> None:
        paths = {name: f"{folder}/{name}" for name in names}
        self.coming = {
            name: {"link": os.readlink(path)} if os.path.islink(path) else describe(path)
            for name, path in paths.items()
        }

    def write_journal(self, time: float | None) -> None:
        self.time, files = time, {name: it for name, it in self.coming.items() if "link" not in it}
        journal = {
            "time": time,
            "going": list(self.going),
            "coming": {name: [it["size"], it["mtime"]] for name, it in files.items()},
            "sha256": {name: it["sha256"] for name, it in files.items()},
            "projects": self.projects,
            "links": {name: it["link"] for name, it in self.coming.items() if "link" in it},
            "new_folders": self.new_folders,
            "untouched": self.untouched,
            "project_files": self.project_files,
            "targets": {folder: swap.run for folder, swap in self.targets.items()},
        }
        replace_text(with_parents(f"{self.folder}/journal.json"), record_text(FORMAT, journal))

    def commit(self, time: float) -> None:
        for name in self.coming:
            copy_permissions(f"{self.folder}/new/{name}", f"{self.prefix}/{name}")
        self.describe_coming(self.coming, f"{self.folder}/new")
        flush_folders(f"{self.folder}/new")
        self.write_journal(time)
        for name in self.going:
            os.rename(f"{self.prefix}/{name}", with_parents(f"{self.folder}/old/{name}"))
        for name in self.coming:
            os.rename(f"{self.folder}/new/{name}", with_parents(f"{self.prefix}/{name}"))
        self._remove_emptied_folders(self.going)
        for folder in {os.path.dirname(f"{self.prefix}/{name}") for name in self.coming}:
            flush(folder)
        self.finish(time)

    def finish(self, time: float) -> None:
        for swap in self.targets.values():
            swap.commit(time)
        replace_text(f"{self.folder}/done", "")

    @property
    def is_done(self) -> bool:
        return os.path.exists(f"{self.folder}/done")

    @property
    def has_begun(self) -> bool:
        return os.path.lexists(f"{self.folder}/journal.json") or self.is_done

    def load(self) -> Swap:
        """Without a journal, no file has moved yet. An existing journal must be intact, as only it lists the moves."""
        path = f"{self.folder}/journal.json"
        if self.has_begun:
            with reading_record(path, FORMAT, f"The files that the repair replaced are in {self.folder}/old.") as data:
                self.going = dict.fromkeys(map(str, data["going"]))
                # Release 0.3.0 and earlier kept neither digests nor projects.
                digests, self.projects = data.get("sha256", {}), dict(data.get("projects", {}))
                self.coming = {
                    name: {"size": size, "mtime": mtime, "sha256": digests.get(name)}
                    for name, (size, mtime) in data["coming"].items()
                }
                self.coming.update((name, {"link": target}) for name, target in data.get("links", {}).items())
                self.new_folders = list(map(str, data.get("new_folders", ())))
                self.untouched = list(map(str, data.get("untouched", ())))
                self.project_files = {path: [old, new] for path, (old, new) in data.get("project_files", {}).items()}
                self.targets = {folder: Swap(folder, run).load() for folder, run in data.get("targets", {}).items()}
                self.time = data.get("time") and float(data["time"])
        return self

    def require_undoable(self, undone_first: Sequence[Swap] = ()) -> None:
        """`undone_first` are later swaps, oldest first, that are treated as if already rolled back."""

        def place(name: str) -> str:
            later = next((swap for swap in undone_first if name in swap.going or name in swap.coming), None)
            return f"{later.folder}/old/{name}" if later else f"{self.prefix}/{name}"

        self._require_no_new_link()
        later_files = {path for swap in undone_first for path in swap.project_files}
        require_restorable(
            {path: it for path, it in self.project_files.items() if path not in later_files}, self.folder
        )
        for folder, swap in self.targets.items():
            swap.require_undoable([later.targets[folder] for later in undone_first if folder in later.targets])
        lost = [name for name in self.going if not os.path.lexists(f"{self.folder}/old/{name}")]
        lost = [name for name in lost if "/__pycache__/" not in name]
        if lost:
            raise GpuFleetError(
                f"{self.folder}/old/{lost[0]} is gone, so the repair cannot be rolled back, and nothing was changed. "
                "Install the version that you want with pip."
            )
        altered = [
            name
            for name, it in self.coming.items()
            if not is_as_described(place(name), it, thorough=bool(it.get("sha256")))
        ]
        altered += [name for name in self.going if name not in self.coming and os.path.lexists(place(name))]
        altered = [name for name in altered if "/__pycache__/" not in name]
        if altered:
            raise GpuFleetError(
                f"{self.prefix}/{altered[0]} has changed since the repair, so undoing it would mix two installs. "
                f"Install the version that you want with pip; the earlier files are in {self.folder}/old."
            )

    def undo(self) -> list[str]:
        """Rolls the swap back, keeping what others installed since. Returns a note if that blocked any old files."""
        if not os.path.exists(f"{self.folder}/journal.json"):  # nothing has moved yet
            self.forget()
            return []
        self._require_no_new_link()
        if self.is_done:  # what lies there was staged by a run that had lost the lock
            shutil.rmtree(f"{self.folder}/new", ignore_errors=True)
        remove_if_present(f"{self.folder}/done")
        notes = [note for swap in self.targets.values() for note in swap.undo()]
        restore(self.project_files, self.folder)
        reinstalled, theirs = self._reinstalled()
        for name in self.coming:
            if name not in theirs and self._is_in_place(name):
                for compiled in compiled_from(f"{self.prefix}/{name}"):
                    remove_if_present(compiled)
                os.rename(f"{self.prefix}/{name}", with_parents(f"{self.folder}/new/{name}"))
        self._remove_new_folders()
        for name in self.going:
            saved, place = f"{self.folder}/old/{name}", f"{self.prefix}/{name}"
            if name in reinstalled:  # do not mix old files into someone's new install
                if name not in theirs and os.path.lexists(place) and not os.path.lexists(saved):
                    os.rename(place, with_parents(saved))
            elif os.path.lexists(saved) and (not os.path.lexists(place) or "/__pycache__/" in name):
                os.rename(saved, with_parents(place))
        for folder in {os.path.dirname(f"{self.prefix}/{name}") for name in self.going}:
            if os.path.isdir(folder):
                flush(folder)
        self._remove_emptied_folders([*self.coming, *reinstalled])
        notes += self._keep_what_could_not_return()
        self.forget()
        return notes

    def _remove_new_folders(self) -> None:
        """One may stand where a file or a link is to return."""
        for name in sorted(self.new_folders, reverse=True):
            for folder in (f"{self.prefix}/{name}/__pycache__", f"{self.prefix}/{name}"):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)

    def _require_no_new_link(self) -> None:
        """Release 0.3.0, whose journals name no projects, repaired through links, so its rollbacks may follow them."""
        for name in (*self.going, *self.coming) if self.projects else ():
            self.require_inside(f"{self.prefix}/{name}")

    def _is_in_place(self, name: str) -> bool:
        has_moved = name in self.coming and not os.path.lexists(f"{self.folder}/new/{name}")
        return has_moved and is_as_described(f"{self.prefix}/{name}", self.coming[name])

    def _reinstalled(self) -> tuple[set[str], set[str]]:
        """The old files of the projects that someone has installed anew since, and the files that they installed."""
        ours = [name.partition(".dist-info/")[0] for name in (*self.going, *self.coming) if ".dist-info/" in name]
        changed = {(os.path.dirname(name), _project_of(name)) for name in ours}
        projects, theirs = set(), set()
        for site in {site for site, _ in changed}:
            for folder in list_folder(f"{self.prefix}/{site}"):
                record = os.path.join(site, folder, "RECORD")
                is_the_old_one = record in self.going and not os.path.lexists(f"{self.folder}/old/{record}")
                is_known = is_the_old_one or record in self.untouched
                if (site, _project_of(folder)) not in changed or is_known or self._is_in_place(record):
                    continue
                rows = list(filter(None, csv.reader(read_text(f"{self.prefix}/{record}", 64 << 20).splitlines())))
                projects |= {_project_of(folder)} if rows else set()
                theirs |= {record, *(os.path.normpath(os.path.join(site, row[0])) for row in rows)} if rows else set()
        if self.projects:
            return {name for name in self.going if self.projects.get(name) in projects}, theirs
        return {name for name in self.going if projects and "-packages/" in name}, theirs

    def _keep_what_could_not_return(self) -> list[str]:
        if not any(os.path.lexists(f"{self.folder}/old/{name}") for name in self.going):
            return []
        saved = move_aside(f"{self.folder}/old", os.path.dirname(self.folder))
        return [
            f"Someone has changed {self.prefix} since run {self.run} was interrupted there, and their files stay. "
            f"The older files that this kept from going back are in {saved}, which you may delete."
        ]

    def _remove_emptied_folders(self, names: Iterable[str]) -> None:
        """pip would take an empty .dist-info for a broken package, and Python an empty folder for a package."""
        is_site = any(name.partition("/")[0].endswith(".dist-info") for name in (*self.going, *self.coming))
        for folder in {os.path.dirname(name) for name in names if is_site or "-packages/" in name}:
            with contextlib.suppress(OSError):
                os.rmdir(f"{self.prefix}/{folder}/__pycache__")
            with contextlib.suppress(OSError):
                for it in takewhile(lambda it: not _is_site(it), (Path(folder), *Path(folder).parents)):
                    os.rmdir(f"{self.prefix}/{it}")

    def forget(self) -> None:
        for swap in self.targets.values():
            swap.forget()
            remove_if_empty(os.path.dirname(swap.folder))
        # Rename first: a partly deleted record would be mistaken for a damaged or interrupted one.
        discarded = f"{os.path.dirname(self.folder)}/{DISCARDED}"
        shutil.rmtree(discarded, ignore_errors=True)
        for name in set(list_folder(self.folder)) - _PARTS:
            move_aside(f"{self.folder}/{name}", os.path.dirname(self.folder))
        if os.path.isdir(self.folder):
            os.rename(self.folder, discarded)
            shutil.rmtree(discarded, ignore_errors=True)


def recorded(prefix: str) -> list[Swap]:
    """Returns the environment's swaps, oldest first."""
    folders = [
        name for name in list_folder(f"{prefix}/{REPAIRS_FOLDER}") if os.path.isdir(f"{prefix}/{REPAIRS_FOLDER}/{name}")
    ]
    swaps = [Swap(prefix, name) for name in folders if name != DISCARDED]
    ours = [swap.load() for swap in swaps if swap.has_begun or set(list_folder(swap.folder)) <= _PARTS]
    return sorted(ours, key=lambda swap: (swap.time or 0, swap.folder))


def has_leftovers(prefix: str) -> bool:
    """Whether the environment has files left by a repair that is running or was killed."""
    return bool({DISCARDED, HOLDER_LINK, LOCK_FILE}.intersection(list_folder(f"{prefix}/{REPAIRS_FOLDER}")))


@contextlib.contextmanager
def exclusive(prefix: str) -> Iterator[Lock]:
    """Allows one repair of the environment at a time, across all hosts."""
    folder = f"{prefix}/{REPAIRS_FOLDER}"
    try:
        with Lock(folder, make=lambda: with_parents(f"{folder}/{LOCK_FILE}")) as lock:
            try:
                yield lock
            finally:
                if lock.is_held():
                    shutil.rmtree(f"{folder}/{DISCARDED}", ignore_errors=True)
                    remove_if_present(f"{folder}/{LOCK_FILE}")
    finally:
        remove_if_empty(folder)


def _is_site(folder: Path) -> bool:
    """It stays even when it is empty, or the environment would no longer be one."""
    return folder.name in ("", "site-packages", "dist-packages")


def _project_of(record: str) -> str:
    return canonical(os.path.basename(record).partition("-")[0])


def compiled_from(path: str) -> list[str]:
    """The byte code that Python has written for a source, which no RECORD need list."""
    folder, name = os.path.split(path)
    names = list_folder(f"{folder}/__pycache__") if name.endswith(".py") else []
    return [f"{folder}/__pycache__/{it}" for it in names if it.startswith(name[:-2])]
