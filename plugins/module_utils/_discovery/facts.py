"""Puts together `ansible_facts.gpufleet`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .._errors import GpuFleetError
from .._loader.cache import read_cache
from .._store.state import State
from .._store.store import Store
from .driver import describe_hardware
from .libraries import find_libraries, system_folders
from .owners import Owners
from .system import describe_os
from .toolkits import find_toolkits


def gather(store: Store) -> dict[str, Any]:
    hardware = describe_hardware()
    notes = hardware.notes
    try:
        state = store.load()
    except GpuFleetError as error:
        state = State()
        notes.append(str(error))
    generation = store.generation_folder(state.current) if state.current else None
    has_compiler = any(build.component == "nvcc" for _, build in state.contents(state.active))
    toolkits = find_toolkits([generation] if generation and has_compiler else [])
    cache = read_cache()
    folders = system_folders(cache, toolkits) + ([f"{generation}/lib64"] if generation else [])
    return {
        "os": describe_os(),
        "driver": hardware.driver,
        "gpus": hardware.gpus,
        "toolkits": toolkits,
        "libraries": find_libraries(folders, Owners(store, state), cache, toolkits),
        "store": _describe_store(store, state, generation),
        "notes": notes,
    }


def _describe_store(store: Store, state: State, generation: str | None) -> dict[str, Any]:
    return {
        "prefix": store.prefix,
        "generation": generation,
        "system_wide": bool(state.active and state.active.system_wide),
        "last_run": state.undo.run if state.undo else None,
        "builds": [
            {**asdict(build), "dev": member.dev, "static": member.static, "toolkit": member.toolkit}
            for member, build in state.contents(state.active)
        ],
    }
