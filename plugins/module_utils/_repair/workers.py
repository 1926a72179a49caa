"""Whose rights a repair works with. Whoever can put a link into an environment must gain nothing by it."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

from .._as_owner import as_user, owner_of, run_as
from .._discovery.environments import environments_in
from .._errors import GpuFleetError
from .._files import is_within
from .._probes.trust import TrustSurvey
from .._users import NOBODY, User
from .swap import FOLDER


def as_owner(prefix: str, paths: Sequence[str], work: Callable[[], Any]) -> Any:
    """A member of a team that shares the environment works as themselves."""
    is_shared = os.geteuid() != 0 and all(os.access(path, os.W_OK) for path in paths)
    uid = os.geteuid() if is_shared else owner_of(*paths)
    if uid != 0 or os.geteuid() != 0:
        return as_user(uid, work)
    # A name that is not there counts as exposed if another user can make it.
    survey = TrustSurvey(f"{folder}/{FOLDER}-link" for folder in _open_to_others(prefix))
    if survey.exposed is None:
        return as_user(0, work)
    return _as_one_who_may_write(prefix, paths, survey, work)


def _as_one_who_may_write(prefix: str, paths: Sequence[str], survey: TrustSurvey, work: Callable[[], Any]) -> Any:
    """It is root's, and others may write there. The work gets their rights alone, and what it makes becomes root's."""
    groups = survey.writing_groups | {it.st_gid for it in map(os.stat, paths) if it.st_mode & stat.S_IWGRP}

    def checked() -> Any:
        closed = next((path for path in paths if not os.access(path, os.W_OK)), None)
        if closed:
            raise GpuFleetError(
                f"Others than root can change {str(survey.exposed).replace(f'/{FOLDER}-link', '')}, so root does not "
                f"work in {prefix}, and they cannot write to {closed}. Nothing was changed. Give the environment to "
                "one user, or let a group write to all of it, or to none."
            )
        return work()

    start = time.time() - 1  # files are stamped by a coarser clock
    try:
        return run_as(User(NOBODY, NOBODY, sorted(groups)), checked)
    finally:
        _give_to_root(prefix, start)


def _base_of(prefix: str) -> str:
    return f"{prefix}/local" if prefix == "/usr" else prefix


def _open_to_others(prefix: str) -> Iterable[str]:
    """Below a folder that only root may enter, as its home is, modes do not count."""
    above = [str(it) for it in Path(os.path.realpath(prefix), "bin").parents]
    closed = next((it for it in reversed(above) if os.stat(it).st_uid == 0 and not os.stat(it).st_mode & 0o011), None)
    if closed is None or not is_within(prefix, closed):
        return _folders_in(prefix)
    return [closed, *(it for it in map(os.path.realpath, _folders_in(prefix)) if not is_within(it, closed))]


def _folders_in(prefix: str) -> Iterator[str]:
    """Those that a repair may write to. Only in a folder can a link be put."""
    sites = [site for it in environments_in(prefix) for site in it.own_sites if is_within(site, prefix)]
    others = [f"{_base_of(prefix)}/{name}" for name in ("bin", "etc", "include", "share")]
    yield prefix
    for top in [f"{prefix}/{FOLDER}", *sites, *others]:
        for folder, names, _ in os.walk(top):
            yield folder
            yield from (f"{folder}/{name}" for name in names if os.path.islink(f"{folder}/{name}"))


def _give_to_root(prefix: str, since: float) -> None:
    """By descriptors, so that no link is followed, even one that appears meanwhile."""
    for top in [f"{prefix}/."] if prefix != "/usr" else [_base_of(prefix), f"{prefix}/{FOLDER}"]:
        with contextlib.suppress(FileNotFoundError):
            for _, _, files, descriptor in os.fwalk(top):
                for name in (".", *files):
                    with contextlib.suppress(OSError):
                        status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                        if status.st_uid == NOBODY and status.st_ctime >= since:
                            os.chown(name, 0, -1, dir_fd=descriptor, follow_symlinks=False)
