"""What a repair adds to an environment is as open as what is there, so that a team can still work in it."""

from __future__ import annotations

import contextlib
import os
import stat


def with_parents(path: str) -> str:
    """Makes the folders that are missing above it, each like the one that it is in."""
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        os.mkdir(with_parents(folder))
        model = os.stat(os.path.dirname(folder))
        _set(folder, stat.S_IMODE(model.st_mode), model.st_gid)
    return path


def copy_permissions(new: str, place: str) -> None:
    """From the file at `place`, which it will replace, or else from the nearest folder above that."""
    model = place
    while not os.path.exists(model):
        model = os.path.dirname(model)
    status = os.stat(model)
    is_program = os.stat(new).st_mode & stat.S_IXUSR
    mask = 0o777 if is_program or model == place else 0o666
    runners = (status.st_mode & 0o444) >> 2 if is_program else 0
    _set(new, status.st_mode & mask | runners, status.st_gid)


def _set(path: str, mode: int, group: int) -> None:
    with contextlib.suppress(PermissionError):  # the owner may not be in that group
        os.chown(path, -1, group)
    os.chmod(path, mode)
