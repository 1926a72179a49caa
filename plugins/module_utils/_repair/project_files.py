"""Keeps a project's files and its lock in the record of a repair, and puts them back.

The record names them relative to the environment, so that in a copied or moved project it means that project's files.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from typing import Mapping, Sequence

from .._errors import GpuFleetError
from .._system.files import remove_if_present, replace_bytes, rewrite, sha256_of
from .rights import with_parents

COPIES = "project"  # a folder in the record


def names_of(files: Sequence[str], record: str) -> list[str]:
    real = (os.path.join(os.path.realpath(folder), name) for folder, name in map(os.path.split, files))
    return [os.path.relpath(path, path_of(".", record)) for path in real]


def path_of(name: str, record: str) -> str:
    prefix = os.path.dirname(os.path.dirname(record))
    return os.path.normpath(os.path.join(os.path.realpath(prefix), name))


def save_copies(names: Sequence[str], record: str) -> None:
    """They may hold logins, and lie outside the project's closed folder. So only their writers can read the copies."""
    for name in names:
        path, copy = path_of(name, record), _copy_of(name, record)
        if os.path.exists(path):
            with open(path, "rb") as file:
                replace_bytes(with_parents(copy), file.read(), 0o600)
            if os.stat(path).st_mode & stat.S_IWGRP:
                with contextlib.suppress(PermissionError):
                    os.chown(copy, -1, os.stat(path).st_gid)
                    os.chmod(copy, 0o660)


def changed_since_saved(names: Sequence[str], record: str) -> dict[str, list[str]]:
    """The digests before and after, of each file that has changed. A file that is not there has an empty one."""
    digests = {name: [_digest(_copy_of(name, record)), _digest(path_of(name, record))] for name in names}
    return {name: pair for name, pair in digests.items() if pair[0] != pair[1]}


def require_restorable(changed: Mapping[str, Sequence[str]], record: str) -> None:
    for name, (before, after) in changed.items():
        path, copy = path_of(name, record), _copy_of(name, record)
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
    for name in (name for name, (_, after) in changed.items() if _digest(path_of(name, record)) == after):
        path = path_of(name, record)
        if changed[name][0]:
            with open(_copy_of(name, record), "rb") as file:
                rewrite(path, file.read())
        else:
            remove_if_present(path)


def _copy_of(name: str, record: str) -> str:
    """The members of a workspace all have a file of the same name."""
    return f"{record}/{COPIES}/{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}-{os.path.basename(name)}"


def _digest(path: str) -> str:
    return sha256_of(path) if os.path.exists(path) else ""
