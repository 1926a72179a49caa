"""Changes the store: prepare and check a generation, commit it by saving the state, then publish it.

Until the state is saved, nothing that a job can see has changed. After it, any later run can finish the rest.
"""

from __future__ import annotations

import contextlib
import copy
import os
import pathlib
import shutil
from dataclasses import asdict, replace
from typing import Any, Iterator, Sequence

from .._discovery.system import describe_os
from .._errors import GpuFleetError
from .._files import flush
from .._probes.load import FAILED
from .._processes import users_of
from . import generation as generations
from .displace import obstacles
from .prune import prunable, prune, sweep
from .publish import pending, publish, require_loader_file_free
from .request import Archive, Outcome, Request, describe, members_after
from .state import Build, Displaced, Generation, Member, State, Undo
from .store import Store, first_damage
from .unpack import unpack


def converge(store: Store, request: Request, *, check_mode: bool) -> Outcome:
    if not request.archives and not os.path.exists(store.state_file):
        return Outcome([], [])
    with _opened(store, request.system_wide, check_mode=check_mode) as state:
        contents = members_after(state, request)
        outcome = Outcome(describe(state.contents(state.active)), describe(contents))
        lacking = _lacking(store, state, request, contents)
        candidate = _candidate(store, state, request, contents)
        is_new = bool(lacking) or not _is_already_current(store, state, candidate)
        if is_new:
            outcome.changes += [f"fetch {archive.build}" for archive in lacking]
            outcome.changes += [f"move {item.path} aside" for item in _newly_displaced(state, candidate)]
            outcome.changes.append(f"switch to generation {candidate.number}" if candidate else "remove everything")
        else:
            outcome.changes += pending(store, state)

        after = _state_after(state, lacking, candidate, request.run) if is_new else state
        if check_mode:
            outcome.changes += _pruned(prunable(store, after, request.keep_generations))
            return outcome
        wanted = [item.build for item in lacking if not item.path and (item.build.wheel or not request.host_downloads)]
        if wanted:
            return Outcome(outcome.before, outcome.before, wanted=[_wanted(build) for build in wanted])
        if is_new:
            _prepare(store, after, lacking)
            _switch(store, state, after)
        else:
            publish(store, state)
        outcome.changes += _pruned(prune(store, after, request.keep_generations))
        outcome.generation = store.generation_folder(after.current) if after.current else None
        return outcome


def roll_back(store: Store, request: Request, *, check_mode: bool) -> Outcome:
    """Return to the generation that was current before the last run that changed the store."""
    if not os.path.exists(store.state_file):
        return Outcome([], [])
    with _opened(store, request.system_wide, check_mode=check_mode) as state:
        before = describe(state.contents(state.active))
        if state.undo is None or request.run not in ("", state.undo.run):
            outcome = Outcome(before, before, pending(store, state))
            if not check_mode:
                publish(store, state)
            return outcome
        target = state.generation(state.undo.generation)
        if target is None and state.undo.generation is not None:
            raise GpuFleetError(
                f"Generation {state.undo.generation}, which came before run {state.undo.run}, has been pruned. "
                "Install that version again by name; gpu_keep_generations of 2 or more keeps rollback possible."
            )
        outcome = Outcome(before, describe(state.contents(target)), [f"undo run {state.undo.run}"])
        if target:
            _require_sound(store, state, target)
        if not check_mode:
            earlier = copy.deepcopy(state)
            earlier.current, earlier.undo = state.undo.generation, None
            _switch(store, state, earlier)
            outcome.generation = store.generation_folder(target.number) if target else None
        return outcome


@contextlib.contextmanager
def _opened(store: Store, system_wide: bool, *, check_mode: bool) -> Iterator[State]:
    if system_wide and os.geteuid() != 0:
        raise GpuFleetError(
            "A system-wide install needs root. Use become, or set gpu_system_wide=false and a gpu_prefix of your own."
        )
    store.require_usable()
    umask = os.umask(0o022)  # every user's jobs read these files
    try:
        with contextlib.nullcontext() if check_mode else store.locked():
            state = store.load()
            _require_scope(store, state, system_wide)
            try:
                if not check_mode:
                    sweep(store, state)
                yield state
            finally:
                if not check_mode:
                    sweep(store, store.load())
    except OSError as error:
        raise GpuFleetError(f"{error}. Mend that on the host and run again.") from error
    finally:
        os.umask(umask)


def _require_scope(store: Store, state: State, system_wide: bool) -> None:
    if system_wide:
        require_loader_file_free(store)
    elif state.outside:
        raise GpuFleetError(
            f"The store in {store.prefix} is installed system-wide, and gpu_system_wide=false may change nothing "
            "outside it. Set gpu_system_wide=true, or choose another gpu_prefix."
        )


def _lacking(store: Store, state: State, request: Request, contents: Sequence[tuple[Member, Build]]) -> list[Archive]:
    """The archives to fetch: those not in the store, and those whose files there are damaged."""
    given = {archive.build.slot: archive for archive in request.archives}
    lacking = []
    for _, build in contents:
        inventory = store.inventory(build.id) if build.id in state.builds else {}
        if inventory and first_damage(store.build_folder(build.id), inventory) is None:
            continue
        if build.slot not in given:
            raise GpuFleetError(
                f"{build} has lost files in the store, so a new generation cannot include it. "
                f"Add {build.component}=={build.version} to the request, which fetches it again."
            )
        archive = replace(given[build.slot], build=build)
        if not (archive.path or build.url or build.wheel):
            raise GpuFleetError(f"The store lacks {build}. Give its url, wheel or path.")
        lacking.append(archive)
    return lacking


def _wanted(build: Build) -> dict[str, Any]:
    """What the controller needs in order to fetch the right file for this host."""
    return {**asdict(build), "os": describe_os()}


def _candidate(
    store: Store, state: State, request: Request, contents: Sequence[tuple[Member, Build]]
) -> Generation | None:
    if not contents:
        return None
    components = {build.component for _, build in contents}
    displaced = [item for item in (state.active.displaced if state.active else ()) if item.component in components]
    if request.system_wide:
        displaced += _take_over(store, state, request, contents)
    members = tuple(member for member, _ in contents)
    return Generation(state.next, request.run, request.system_wide, members, tuple(displaced))


def _take_over(
    store: Store, state: State, request: Request, contents: Sequence[tuple[Member, Build]]
) -> list[Displaced]:
    """Other people's files that must move for the builds that this run names, or an error if they may not."""
    named = {archive.build.slot for archive in request.archives}
    was_system_wide = bool(state.active and state.active.system_wide)
    already_first = {build.slot for _, build in state.contents(state.active)} if was_system_wide else set()
    displaced: dict[str, Displaced] = {}
    for member, build in contents:
        if build.slot not in named:
            continue
        leader = next((other for other, its in contents if its.component == build.component and other.dev), None)
        files, shadowed = obstacles(store, member, build, gives_headers=leader is member)
        in_the_way = files + ([] if build.slot in already_first else shadowed)
        if in_the_way and not request.replace_unmanaged:
            more = f" and {len(in_the_way) - 1} more files" if len(in_the_way) > 1 else ""
            raise GpuFleetError(
                f"Someone else's {build.component} is in the way of {build}: {in_the_way[0]}{more}. Nothing was "
                "changed. Set gpu_replace_unmanaged=true to take over; a rollback or gpu_state=absent gives it back."
            )
        for path in files:
            displaced.setdefault(path, Displaced(build.component, path, f"displaced/{state.next}{path}"))
    busy = users_of(list(displaced)) if request.when_busy == "refuse" else {}
    for path, users in busy.items():
        raise GpuFleetError(
            f"{path} would be moved aside, but it is in use by {', '.join(users)}, which could then mix two versions. "
            "Nothing was changed. Wait for the job to end, or set gpu_when_busy=proceed."
        )
    return list(displaced.values())


def _newly_displaced(state: State, candidate: Generation | None) -> list[Displaced]:
    return [item for item in (candidate.displaced if candidate else ()) if item not in state.displaced]


def _is_already_current(store: Store, state: State, candidate: Generation | None) -> bool:
    active = state.active
    if active is None or candidate is None:
        return active is candidate
    same = all(getattr(active, name) == getattr(candidate, name) for name in ("members", "system_wide", "displaced"))
    return same and generations.is_whole(store, state, active)


def _state_after(state: State, lacking: Sequence[Archive], candidate: Generation | None, run: str) -> State:
    after = copy.deepcopy(state)
    after.builds.update({archive.build.id: archive.build for archive in lacking})
    after.current = candidate.number if candidate else None
    if candidate:
        after.generations.append(candidate)
        after.next += 1
    if not (run and state.undo and state.undo.run == run):  # one run may switch several times
        after.undo = Undo(run, state.current)
    return after


def _prepare(store: Store, after: State, lacking: Sequence[Archive]) -> None:
    """Put the files of the coming generation in place, and check them."""
    _require_space(store, lacking)
    for archive in lacking:
        _fetch(store, archive)
    if after.active:
        generations.assemble(store, after, after.active)
        _require_sound(store, after, after.active)


def _require_space(store: Store, lacking: Sequence[Archive]) -> None:
    needed, free = sum(archive.size or 0 for archive in lacking), shutil.disk_usage(store.prefix).free
    if needed > free:
        raise GpuFleetError(
            f"The archives need more than {needed >> 20} MiB, and the disk of {store.prefix} has {free >> 20} MiB "
            "free. Make room, or choose another gpu_prefix."
        )


def _fetch(store: Store, archive: Archive) -> None:
    build = archive.build
    draft, folder = store.path("tmp", build.id), store.build_folder(build.id)
    unpack(build, pathlib.Path(archive.path).absolute().as_uri() if archive.path else str(build.url), draft)
    os.makedirs(store.path("builds"), exist_ok=True)
    shutil.rmtree(folder, ignore_errors=True)  # a damaged copy; generations keep their own links to its files
    os.rename(draft, folder)
    flush(store.path("builds"))


def _require_sound(store: Store, state: State, generation: Generation) -> None:
    if not generations.is_whole(store, state, generation):
        raise GpuFleetError(f"Generation {generation.number} has lost files. Install its versions again by name.")
    for check in generations.load_checks(store, state, generation, system_wide=False):
        if check.status == FAILED:
            raise GpuFleetError(
                f"The check '{check.name}' failed, so the host keeps the libraries that it had: {check.detail}. "
                "Provide what it lacks, or choose another version."
            )


def _switch(store: Store, before: State, after: State) -> None:
    store.save(after)
    try:
        publish(store, after)
    except (OSError, GpuFleetError):
        before.outside, before.displaced = after.outside, after.displaced
        store.save(before)
        publish(store, before)
        raise


def _pruned(numbers: Sequence[int]) -> list[str]:
    return [f"prune generation {number}" for number in numbers]
