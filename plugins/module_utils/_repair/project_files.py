"""Keeps a project's files and its lock in the record of a repair, and puts them back."""

from __future__ import annotations

import hashlib
import os
from typing import Mapping, Sequence

from .._errors import GpuFleetError
from .._system.files import remove_if_present, replace_bytes, rewrite, sha256_of
from .rights import with_parents

COPIES = "project"  # a folder in the record


def save_copies(files: Sequence[str], record: str) -> None:
    for path in filter(os.path.exists, files):
        with open(path, "rb") as file:
            replace_bytes(with_parents(_copy_of(path, record)), file.read(), like=path)


def changed_since_saved(files: Sequence[str], record: str) -> dict[str, list[str]]:
    """The digests before and after, of each file that has changed. A file that is not there has an empty one."""
    digests = {path: [_digest(_copy_of(path, record)), _digest(path)] for path in files}
    return {path: pair for path, pair in digests.items() if pair[0] != pair[1]}


def require_restorable(changed: Mapping[str, Sequence[str]], record: str) -> None:
    for path, (before, after) in changed.items():
        copy = _copy_of(path, record)
        if _digest(copy) != before:
            raise GpuFleetError(
                f"{copy}, the copy of {path} from before the repair, is gone or damaged, so nothing was changed. "
                "Restore the project from version control, and sync it."
            )
        if _digest(path) not in (before, after):
            raise GpuFleetError(
                f"{path} has changed since the repair, and undoing it would lose that change, so nothing was changed. "
                f"Take the fix out of it by hand, and sync the project. The earlier file is {copy}."
            )


def restore(changed: Mapping[str, Sequence[str]], record: str) -> None:
    """A file that someone has edited since stays as it is."""
    for path in (path for path, (_, after) in changed.items() if _digest(path) == after):
        if changed[path][0]:
            with open(_copy_of(path, record), "rb") as file:
                rewrite(path, file.read())
        else:
            remove_if_present(path)


def _copy_of(path: str, record: str) -> str:
    """The members of a workspace all have a file of the same name."""
    return f"{record}/{COPIES}/{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}-{os.path.basename(path)}"


def _digest(path: str) -> str:
    return sha256_of(path) if os.path.exists(path) else ""
