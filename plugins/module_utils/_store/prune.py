"""Frees the space of old generations, and clears what failed or killed runs left."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from typing import Container, NamedTuple

from .._errors import RecordError
from .._files import link_target, list_folder, replace_link
from .._in_use import users_of
from . import hosts
from .linkage import OWN_DISPLACED
from .request import StoreRequest
from .session import StoreSession
from .state import Forward, State
from .store import Store

_DAY = 24 * 3600


class Pruning(NamedTuple):
    numbers: list[int]
    notes: list[str]  # on those that stay for another host


def prunable(session: StoreSession, state: State, request: StoreRequest) -> Pruning:
    """The generations past the newest that are to be kept, unless a host or a job may use them."""
    store, previous = session.store, state.undo.generation if state.undo else None
    others = [generation.number for generation in state.generations if generation.number != state.current]
    old = sorted(others, key=lambda number: (number != previous, -number))[request.keep_generations - 1 :]
    if state.shared and request.keep_days:
        old = [number for number in old if _days_unused(store, state, number) >= request.keep_days]
    try:
        links, notes = session.other_hosts() if old else (), []
    except RecordError as error:
        return Pruning([], [f"Nothing was pruned, since it is unknown what a host uses: {error}"])
    for number in sorted(old):
        users = [link["host"] for link in links if hosts.may_use(link, state, number)]
        if users:
            old.remove(number)
            more = f" and {len(users) - 1} more" if len(users) > 1 else ""
            notes.append(
                f"Generation {number} stays for the host {users[0].rpartition('-')[0]}{more}, until a run there finds "
                f"it unused. If that host is gone for good, delete {hosts.file_of(store, users[0])}."
            )
    in_use = users_of([store.generation_folder(number) for number in old])
    return Pruning(sorted(number for number in old if store.generation_folder(number) not in in_use), notes)


def _days_unused(store: Store, state: State, number: int) -> float:
    # Earlier releases did not note when a generation was replaced, but it was no later than their last change.
    replaced = state.replaced.get(number) or state.changed_at or os.path.getmtime(store.state_file)
    return (time.time() - max(replaced, state.left.get(number, 0.0))) / _DAY


def prune(session: StoreSession, state: State, numbers: Container[int]) -> None:
    pruned = {
        it.number: Forward(it.number, tuple(sorted(it.builds))) for it in state.generations if it.number in numbers
    }
    state.generations = [generation for generation in state.generations if generation.number not in pruned]
    used = {build for generation in state.generations for build in generation.builds}
    state.builds = {name: build for name, build in state.builds.items() if name in used}
    state.replaced = {number: when for number, when in state.replaced.items() if number not in pruned}
    state.left = {number: when for number, when in state.left.items() if number not in pruned}
    # A host that cannot write, and of which no run has told, may still name the generation in its loader file.
    has_unknown_hosts = not state.stack and session.store.is_on_the_network()
    forwards = {**state.forwarded, **pruned}
    targets = {number: _target(state, it, always=has_unknown_hosts) for number, it in forwards.items()}
    state.forwarded = {number: Forward(to, forwards[number].builds) for number, to in targets.items() if to}
    session.save(state)


def _target(state: State, forward: Forward, *, always: bool) -> int | None:
    """Where a pruned generation's paths lead, since builds have recorded them. None once nothing of it is kept.

    A link moves only when it must, because a job that was started through it finds its late libraries through it.
    """
    newest_first = sorted(state.generations, key=lambda it: (it.number != state.current, -it.number))
    best = next((it for it in newest_first if it.builds.intersection(forward.builds)), state.active if always else None)
    present = state.generation(forward.to)
    if best and present and best.builds.intersection(forward.builds) <= present.builds:
        return present.number
    return best.number if best else None


def sweep(store: Store, state: State) -> None:
    """Delete the builds and generations that the saved state does not list, and link those that it forwards."""
    for number, forward in state.forwarded.items():
        folder = store.generation_folder(number)
        if link_target(folder) != str(forward.to):
            if os.path.isdir(folder) and not os.path.islink(folder):  # moved first, so that its paths are soon back
                shutil.rmtree(f"{folder}.old", ignore_errors=True)
                os.rename(folder, f"{folder}.old")
            replace_link(folder, str(forward.to))
    listed = {
        "generations": set(map(str, [*state.forwarded, *(generation.number for generation in state.generations)])),
        "builds": set(state.builds),
    }
    for folder, names in listed.items():
        for path in [store.path(folder, name) for name in list_folder(store.path(folder)) if name not in names]:
            if os.path.islink(path):
                os.unlink(path)
            else:
                shutil.rmtree(path, ignore_errors=True)
    shutil.rmtree(store.path("tmp"), ignore_errors=True)


def sweep_displaced(session: StoreSession) -> None:
    """These folders hold other people's files, so only the empty ones go."""
    store = session.store
    saved = tuple(store.path(item.saved) for item in session.displaced)
    # In a shared store, an empty folder may be part of what another host has moved there.
    for top in [OWN_DISPLACED, *([] if session.state.shared else [store.path("displaced")])]:
        for folder, _, _ in os.walk(top, topdown=False):
            if not folder.startswith(saved):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
