"""Changes the store: prepare and check a generation, commit it by saving the state, then publish it.

Until the state is saved, nothing that a job can see has changed. After it, any later run can finish the rest.
"""

from __future__ import annotations

import contextlib
import copy
import os
import pathlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, Iterator, Sequence

from .._discovery.system import describe_os
from .._errors import GpuFleetError
from .._files import flush
from .._model.build import Build
from .._model.check import FAILED, Check
from .._model.records import BEGUN, DONE, UNDONE
from .._runs import no_note
from .._transfer.access import Access
from . import generation as generations
from .displace import files_to_displace
from .prune import prunable, prune, sweep
from .publish import pending, publish, require_loader_file_free
from .request import ARCHIVES_AT_ONCE, Archive, Outcome, Request, describe, members_after
from .state import Generation, Member, State, Undo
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
            outcome.changes += _moves(state, candidate)
            outcome.changes.append(f"switch to generation {candidate.number}" if candidate else "remove everything")
        else:
            outcome.changes += pending(store, state)

        _require_space(store, lacking)
        after = _state_after(state, lacking, candidate, request.run) if is_new else state
        if check_mode:
            outcome.changes += _pruned(prunable(store, after, request.keep_generations))
            return outcome
        wanted = [item for item in lacking if not item.path and (item.build.wheel or not request.access)]
        if wanted:
            return Outcome(outcome.before, outcome.before, wanted=[_wanted(item) for item in lacking if not item.path])
        if is_new:
            _prepare(store, after, lacking, request)
            only_heals = _hold_the_same(state.active, candidate)
            note = no_note if only_heals else request.note
            note(request.run, BEGUN)
            _switch(store, state, after, request.timeout)
            note(request.run, DONE)
        else:
            publish(store, state)
        outcome.changes += _pruned(prune(store, after, request.keep_generations))
        outcome.generation = store.generation_folder(after.current) if after.current else None
        return outcome


def roll_back(store: Store, request: Request, *, check_mode: bool) -> Outcome:
    """Return to the generation that was current before the last run that changed the store."""
    if not os.path.exists(store.state_file):
        return Outcome([], [], notes=[f"Nothing to roll back: there is no store in {store.prefix}."])
    with _opened(store, request.system_wide, check_mode=check_mode) as state:
        before = describe(state.contents(state.active))
        if state.undo is None or request.run not in ("", state.undo.run):
            why = f"the last change was made by run {state.undo.run}" if state.undo else "that has been done"
            outcome = Outcome(before, before, pending(store, state), notes=[f"Nothing to roll back: {why}."])
            if not check_mode:
                publish(store, state)
            return outcome
        earlier = _state_before(store, state, state.undo, request)
        changes = [f"undo run {state.undo.run}", *_moves(state, earlier.active)]
        outcome = Outcome(before, describe(earlier.contents(earlier.active)), changes)
        if earlier.active:
            _require_sound(store, earlier, earlier.active, request.timeout)
        if not check_mode:
            _switch(store, state, earlier, request.timeout)
            request.note(state.undo.run, UNDONE)
            outcome.generation = store.generation_folder(earlier.current) if earlier.current else None
        return outcome


def _state_before(store: Store, state: State, undo: Undo, request: Request) -> State:
    earlier = copy.deepcopy(state)
    earlier.current, earlier.undo, earlier.undone = undo.generation, None, undo.run
    target = earlier.active
    if target is None and undo.generation is not None:
        raise GpuFleetError(
            f"Generation {undo.generation}, which came before run {undo.run}, has been pruned. "
            "Install that version again by name; gpu_keep_generations of 2 or more keeps rollback possible."
        )
    if target and target.system_wide:
        if not request.system_wide:
            raise GpuFleetError(f"Generation {target.number} was installed system-wide. Set gpu_system_wide=true.")
        # Others may have put files in its way since, so it asks for the same consent as an install.
        contents = state.contents(target)
        in_effect = tuple(item for item in target.displaced if item in state.displaced)
        displaced = files_to_displace(store, state, request, contents, {build.slot for _, build in contents}, in_effect)
        earlier.generations[earlier.generations.index(target)] = replace(target, displaced=displaced)
        earlier.next += 1  # the number names the folder of the displaced files
    return earlier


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
        store.require_public()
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


def _wanted(archive: Archive) -> dict[str, Any]:
    """What the controller needs in order to fetch the right file for this host."""
    return {**asdict(archive.build), "size": archive.size, "os": describe_os()}


def _candidate(
    store: Store, state: State, request: Request, contents: Sequence[tuple[Member, Build]]
) -> Generation | None:
    if not contents:
        return None
    # Only an install can widen a private store to the whole system.
    system_wide = request.system_wide if request.archives else bool(state.active and state.active.system_wide)
    named = {archive.build.slot for archive in request.archives}
    displaced = files_to_displace(store, state, request, contents, named) if system_wide else ()
    return Generation(state.next, request.run, system_wide, tuple(member for member, _ in contents), displaced)


def _moves(state: State, generation: Generation | None) -> list[str]:
    displaced = generation.displaced if generation else ()
    return [f"move {item.path} aside" for item in displaced if item not in state.displaced]


def _is_already_current(store: Store, state: State, candidate: Generation | None) -> bool:
    if state.active and generations.first_damaged(store, state, state.active):
        return False
    return _hold_the_same(state.active, candidate)


def _hold_the_same(one: Generation | None, other: Generation | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.members, one.system_wide, one.displaced) == (other.members, other.system_wide, other.displaced)


def _state_after(state: State, lacking: Sequence[Archive], candidate: Generation | None, run: str) -> State:
    after = copy.deepcopy(state)
    after.builds.update({archive.build.id: archive.build for archive in lacking})
    after.current = candidate.number if candidate else None
    if candidate:
        after.generations.append(candidate)
        after.next += 1
    if not _hold_the_same(state.active, candidate):  # nobody wants the healing of damaged files undone
        after.changed_at = time.time()
        if not (run and state.undo and state.undo.run == run):  # one run may switch several times
            after.undo = Undo(run, state.current)
    return after


def _prepare(store: Store, after: State, lacking: Sequence[Archive], request: Request) -> None:
    """Put the files of the coming generation in place, and check them."""
    at_once = min(len(lacking), ARCHIVES_AT_ONCE) or 1
    with ThreadPoolExecutor(at_once) as pool:
        largest_first = sorted(lacking, key=lambda archive: -(archive.size or 0))
        list(pool.map(lambda archive: _fetch(store, archive, request.access, at_once), largest_first))
    if after.active:
        generations.assemble(store, after, after.active)
        _require_sound(store, after, after.active, request.timeout)


def _require_space(store: Store, lacking: Sequence[Archive]) -> None:
    needed, free = sum(archive.size or 0 for archive in lacking), shutil.disk_usage(store.nearest_folder()).free
    if needed > free:
        raise GpuFleetError(
            f"The archives need more than {needed >> 20} MiB, and the disk of {store.prefix} has {free >> 20} MiB "
            "free. Make room, or choose another gpu_prefix."
        )


def _fetch(store: Store, archive: Archive, access: Access | None, one_of: int) -> None:
    build = archive.build
    draft, folder = store.path("tmp", build.id), store.build_folder(build.id)
    url = pathlib.Path(archive.path).absolute().as_uri() if archive.path else str(build.url)
    unpack(build, url, draft, access, one_of=one_of)
    os.makedirs(store.path("builds"), exist_ok=True)
    shutil.rmtree(folder, ignore_errors=True)  # a damaged copy; generations keep their own links to its files
    os.rename(draft, folder)
    flush(store.path("builds"))
    if archive.path and archive.remove:
        with contextlib.suppress(OSError):  # after `become`, it may be another user's
            os.unlink(archive.path)


def _require_sound(store: Store, state: State, generation: Generation, timeout: int) -> None:
    damaged = generations.first_damaged(store, state, generation)
    if damaged:
        raise GpuFleetError(f"{damaged} is missing or altered. Install that generation's versions again by name.")
    _require_passed(generations.load_checks(store, state, generation, system_wide=False, timeout=timeout))


def _require_passed(checks: Sequence[Check]) -> None:
    for check in checks:
        if check.status == FAILED:
            raise GpuFleetError(
                f"The check '{check.name}' failed, so the host keeps the libraries that it had: {check.detail}. "
                "Mend that, or choose another version."
            )


def _switch(store: Store, before: State, after: State, timeout: int) -> None:
    store.save(after)
    try:
        publish(store, after)
        if after.active and after.active.system_wide:
            # Only now can it be seen that ordinary users get the newcomers, and nothing listed before them.
            known = before.active.members if before.active and before.active.system_wide else ()
            newcomers = replace(after.active, members=tuple(item for item in after.active.members if item not in known))
            _require_passed(generations.load_checks(store, after, newcomers, system_wide=True, timeout=timeout))
    except (OSError, GpuFleetError):
        before.outside, before.displaced = after.outside, after.displaced
        store.save(before)
        publish(store, before)
        raise


def _pruned(numbers: Sequence[int]) -> list[str]:
    return [f"prune generation {number}" for number in numbers]
