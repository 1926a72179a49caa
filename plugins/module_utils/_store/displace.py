"""Copies that someone else installed: which are in the way of ours, and moving them without loss."""

from __future__ import annotations

import errno
import os
import shutil
from typing import Callable, Container, NamedTuple, Sequence

from .. import _versions
from .._discovery.identity import library_version
from .._errors import BusyError, GpuFleetError
from .._families import FAMILIES, Family, family_of, split_name
from .._files import draft_of, flush, is_within, list_folder, remove_if_present
from .._in_use import first_use
from .._loader.cache import read_cache
from .._model.build import Build
from .linkage import OWN_DISPLACED
from .request import StoreRequest
from .state import Displaced, Member, State
from .store import Store


class Obstacles(NamedTuple):
    files: list[str]  # in the toolkit; taking over moves them aside
    shadowed: list[str]  # elsewhere on the loader's path; taking over leaves them and puts ours first


def files_to_displace(
    store: Store,
    state: State,
    request: StoreRequest,
    contents: Sequence[tuple[Member, Build]],
    named: Container[tuple[str, str]],
    carried: Sequence[Displaced] | None = None,
) -> tuple[Displaced, ...]:
    """What stays moved aside and what must move for the `named` slots. An error if it may not."""
    linked = state.system_wide
    already_first = {build.slot for _, build in state.contents(linked)}
    earlier = (linked.displaced if linked else state.displaced) if carried is None else carried
    # Each host keeps its own, since another has other files under the same names, or cannot write the store.
    folder = OWN_DISPLACED if state.shared else "displaced"
    overdue = {item.path for item in earlier if not os.path.lexists(store.path(item.saved))}  # a run was cut short
    moving: dict[str, Displaced] = {}

    def is_foreign(path: str) -> bool:
        real = os.path.realpath(path)
        return not is_within(real, store.prefix) and real not in request.own_files

    for member, build in contents:
        if build.slot in already_first and build.slot not in named:
            continue
        leader = next((other for other, its in contents if its.component == build.component and other.dev), None)
        files, shadowed = _obstacles(is_foreign, member, build, gives_headers=leader is member)
        files = [path for path in files if path not in overdue]
        in_the_way = files + ([] if build.slot in already_first else shadowed)
        if in_the_way and not request.replace_unmanaged:
            more = f" and {len(in_the_way) - 1} more files" if len(in_the_way) > 1 else ""
            raise GpuFleetError(
                f"Someone else's {build.component} is in the way of {build}: {in_the_way[0]}{more}. Nothing was "
                "changed. Set gpu_replace_unmanaged=true to take over; a rollback or gpu_state=absent gives it back."
            )
        for path in files:
            moving.setdefault(path, Displaced(build.component, path, f"{folder}/{state.next}{path}"))
    use = first_use(list(moving)) if request.when_busy == "refuse" else None
    if use:
        raise BusyError(
            f"{use.path} would be moved aside, but it is in use by {use.users}, which could then mix two versions. "
            "Nothing was changed. Wait for the job to end, or set gpu_when_busy=proceed."
        )
    return (*(item for item in earlier if any(item.is_replaced_by(build) for _, build in contents)), *moving.values())


def _obstacles(is_foreign: Callable[[str], bool], member: Member, build: Build, *, gives_headers: bool) -> Obstacles:
    """Found by name, so that check mode knows them without the archive."""
    family = FAMILIES.get(build.component)
    if family is None:
        return Obstacles([], [])
    files = []
    if member.toolkit and family.joins_toolkit:
        files = _toolkit_files(is_foreign, member.toolkit, family, build, gives_headers=gives_headers)
    moving = set(map(os.path.realpath, files))
    shadowed = [
        path
        for soname, paths in read_cache().items()
        if _is_main_library(soname, family, build)
        for path in paths
        if is_foreign(path) and os.path.exists(path) and os.path.realpath(path) not in moving
        if not _versions.agree(library_version(path), build.version)
    ]
    return Obstacles(files, shadowed)


def _toolkit_files(
    is_foreign: Callable[[str], bool], toolkit: str, family: Family, build: Build, *, gives_headers: bool
) -> list[str]:
    def foreign(folder: str) -> dict[str, str]:
        real = os.path.realpath(os.path.join(toolkit, folder))
        paths = {name: os.path.join(real, name) for name in list_folder(real)}
        return {name: path for name, path in paths.items() if is_foreign(path)}

    libraries = {name: path for name, path in foreign("lib64").items() if family_of(name) is family}
    headers = [path for name, path in foreign("include").items() if family.owns_header(name)]
    mains = [path for name, path in libraries.items() if _is_main_library(name, family, build)]
    if mains and not headers and all(_versions.agree(library_version(path), build.version) for path in mains):
        return []  # the same runtime without its headers: ours only completes it
    wanted_suffixes = {_versions.major(build.version), *([""] if gives_headers else [])}
    files = [path for name, path in libraries.items() if _versions.major(split_name(name)[1]) in wanted_suffixes]
    return files + headers if gives_headers else files


def _is_main_library(name: str, family: Family, build: Build) -> bool:
    stem, suffix = split_name(name)
    return stem == family.stem and _versions.major(suffix) == _versions.major(build.version)


def move(source: str, destination: str) -> None:
    """Move a file, link or folder with its owner, mode and times. The destination appears whole or not at all."""
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_then_remove(source, destination)
    flush(os.path.dirname(destination))


def _copy_then_remove(source: str, destination: str) -> None:
    draft = draft_of(destination)
    _remove(draft)
    try:
        _copy(source, draft)
        os.rename(draft, destination)
    finally:
        _remove(draft)
    flush(os.path.dirname(destination))
    try:
        _remove(source)
    except OSError:
        if not os.path.isdir(destination):  # a folder may be half removed, and the copy is then the only whole one
            os.unlink(destination)
        raise


def _copy(source: str, destination: str) -> None:
    if os.path.islink(source):
        os.symlink(os.readlink(source), destination)
    elif os.path.isdir(source):
        os.mkdir(destination)
        for name in os.listdir(source):
            _copy(os.path.join(source, name), os.path.join(destination, name))
    else:
        shutil.copyfile(source, destination)
        flush(destination)
    status = os.lstat(source)
    os.lchown(destination, status.st_uid, status.st_gid)
    shutil.copystat(source, destination, follow_symlinks=False)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        remove_if_present(path)
