"""Frees the space of old generations, and clears what failed or killed runs left."""

from __future__ import annotations

import os
import shutil

from .._files import list_folder
from .._in_use import users_of
from .state import State
from .store import Store


def prunable(store: Store, state: State, keep: int) -> list[int]:
    """The generations past the newest `keep` that no process uses. The current one and rollback's come first."""
    previous = state.undo.generation if state.undo else None
    others = [generation.number for generation in state.generations if generation.number != state.current]
    old = sorted(others, key=lambda number: (number != previous, -number))[keep - 1 :]
    in_use = users_of([store.generation_folder(number) for number in old])
    return sorted(number for number in old if store.generation_folder(number) not in in_use)


def prune(store: Store, state: State, keep: int) -> list[int]:
    numbers = prunable(store, state, keep)
    if numbers:
        state.generations = [generation for generation in state.generations if generation.number not in numbers]
        used = {member.build for generation in state.generations for member in generation.members}
        state.builds = {name: build for name, build in state.builds.items() if name in used}
        store.save(state)
    sweep(store, state)
    return numbers


def sweep(store: Store, state: State) -> None:
    """Delete the builds and generations that the saved state does not list."""
    listed = {
        "builds": set(state.builds),
        "generations": {str(generation.number) for generation in state.generations},
    }
    for folder, names in listed.items():
        for name in set(list_folder(store.path(folder))) - names:
            shutil.rmtree(store.path(folder, name), ignore_errors=True)
    shutil.rmtree(store.path("tmp"), ignore_errors=True)
    # `displaced` holds other people's files, so only its empty folders go.
    for folder, _, _ in os.walk(store.path("displaced"), topdown=False):
        is_saved = any(folder.startswith(store.path(item.saved)) for item in state.displaced)
        if not is_saved and not os.listdir(folder):
            os.rmdir(folder)
