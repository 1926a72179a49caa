"""Makes a swap of what another program does to an environment, so that it can be rolled back with no network.

Every file is first linked into the swap's old/. Afterwards a second listing tells which files went and which came,
and the links to all the others are dropped.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import threading
from pathlib import Path
from typing import Dict, Iterator, List, Sequence

from .._errors import GpuFleetError
from .._model.changes import REPAIRS_FOLDER
from .._records.json_files import reading_record
from .._records.ownership import move_aside
from .._system.files import remove_if_present, replace_text
from .project_files import changed_since_saved, names_of, path_of, save_copies
from .rights import with_parents
from .swap import FORMAT, LISTING, Swap

_Listing = Dict[str, List[int]]  # each file's inode, size and mtime; nothing for a folder
_NOT_ITS_OWN = (REPAIRS_FOLDER, "pkgs", "envs")  # the last two are in conda's base environment
_SIGN_OF_LIFE = 1.0  # seconds between two touches of the listing


class InPlace(Swap):
    """A swap under a snapshot, which holds the old files already. So files are written and removed where they lie."""

    def stage(self, path: str, project: str = "") -> str:
        self.take_away(path, project)
        return with_parents(path)

    def take_away(self, path: str, project: str) -> None:
        self.require_inside(path)
        remove_if_present(path)
        self._remove_emptied_folders([os.path.relpath(path, self.prefix)])


@contextlib.contextmanager
def recording(swap: Swap, time: float, files: Sequence[str], *, copies: bool) -> Iterator[None]:
    """Fills the swap with what its body changes in the environment, and of the project's `files`.

    A link keeps a file only if it is replaced. So `copies` is needed for a tool that writes into files.
    """
    before, files = _listing(swap.prefix), names_of(files, swap.folder)
    for name in (name for name in before if before[name]):
        _keep(f"{swap.prefix}/{name}", with_parents(f"{swap.folder}/old/{name}"), copies or _is_rewritten(name))
    save_copies(files, swap.folder)
    listing = with_parents(f"{swap.folder}/{LISTING}")
    replace_text(listing, json.dumps({"format": FORMAT, "files": before, "project": files}))
    swap.write_journal(time)
    try:
        with _touching(listing):
            yield
    finally:
        _compare(swap, before, files)


def close_interrupted(swap: Swap) -> list[str]:
    """Prepares the rollback of a recording that was killed. Returns a note if it must not be rolled back."""
    path = f"{swap.folder}/{LISTING}"
    if not (os.path.exists(path) and swap.has_begun):
        return []
    with reading_record(path, FORMAT, f"The files from before the repair are in {swap.folder}/old.") as data:
        before, files, last_sign = dict(data["files"]), list(data["project"]), os.stat(path).st_mtime
    changed = [
        f"{swap.prefix}/{name}" for name, its in _listing(swap.prefix).items() if its and its != before.get(name)
    ]
    changed = [it for it in changed if "/__pycache__/" not in it]
    changed += [path_of(name, swap.folder) for name in changed_since_saved(files, swap.folder)]
    if all(os.lstat(it).st_ctime < last_sign + 3 * _SIGN_OF_LIFE for it in changed if os.path.lexists(it)):
        _compare(swap, before, files)
        return []
    saved = move_aside(swap.folder, os.path.dirname(swap.folder))
    return [
        f"{swap.prefix} or its project has changed since run {swap.run} was interrupted there, so both stay as they "
        f"are. The files from before that run are in {saved}, which you may delete."
    ]


def _compare(swap: Swap, before: _Listing, files: Sequence[str]) -> None:
    if not os.path.isdir(swap.folder):
        raise GpuFleetError(f"{swap.prefix} was made anew by its manager, so this cannot be rolled back. Check it.")
    after = _listing(swap.prefix)
    changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    swap.going = dict.fromkeys(name for name in changed if before.get(name))
    swap.describe_coming([name for name in changed if after.get(name)], swap.prefix)
    swap.new_folders = [name for name in changed if after.get(name) == []]
    swap.untouched = [name for name in before if name.endswith("-info/RECORD") and before[name] == after.get(name)]
    swap.projects = dict.fromkeys([*swap.going, *swap.coming], "")
    swap.project_files = changed_since_saved(files, swap.folder)
    swap.write_journal(swap.time)
    os.unlink(f"{swap.folder}/{LISTING}")
    for name in reversed(list(before)):
        with contextlib.suppress(OSError):
            if name not in swap.going:
                (os.unlink if before[name] else os.rmdir)(f"{swap.folder}/old/{name}")


def _listing(prefix: str, folder: str = "") -> _Listing:
    """A folder comes before its contents, and no link is followed."""
    found: _Listing = {}
    for entry in list(os.scandir(f"{prefix}/{folder}")):
        name, status = folder + entry.name, entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode) and name not in _NOT_ITS_OWN:
            found[name] = []
            found.update(_listing(prefix, f"{name}/"))
        elif (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and name != ".lock":
            found[name] = [status.st_ino, status.st_size, status.st_mtime_ns]
    return found


def _is_rewritten(name: str) -> bool:
    """Whether every tool may write into this file, as conda does into its history."""
    return "/" not in name or name.startswith(("conda-meta/", "etc/")) or name.endswith(".pth")


def _keep(path: str, place: str, needs_a_copy: bool) -> None:
    if not needs_a_copy:
        with contextlib.suppress(OSError):  # some file systems have no hard links, and others' files take none
            os.link(path, place, follow_symlinks=False)
            return
    shutil.copy2(path, place, follow_symlinks=False)


@contextlib.contextmanager
def _touching(path: str) -> Iterator[None]:
    """Keeps the file's time current, so that after a kill it tells which changes are later, and someone else's."""

    def touch() -> None:
        while not done.wait(_SIGN_OF_LIFE):
            with contextlib.suppress(OSError):
                Path(path).touch()

    done, thread = threading.Event(), threading.Thread(target=touch)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
