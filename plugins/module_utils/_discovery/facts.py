"""Puts together `ansible_facts.gpufleet`."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import asdict
from typing import Any, Iterator, Mapping, Sequence

from .._apt.facts import describe_apt
from .._errors import GpuFleetError
from .._loader.elf import Elf, ElfError
from .._loader.planned import PlannedView
from .._loader.view import View
from .._store.state import State
from .._store.store import Store
from .consumers import Consumers, library_path
from .driver import describe_hardware
from .environments import environments_in, prefix_of, search_usual_places
from .frameworks import Rules
from .hung_mounts import avoiding, find_hung_mounts
from .hygiene import file_faults, find_headers
from .libraries import distinct_folders, find_libraries, system_folders
from .owners import Owners
from .shell import login_shell
from .system import describe_os, describe_tools
from .toolkits import find_toolkits
from .tracing import Tracer

Named = Sequence[Mapping[str, Any]]  # each has a `path`, and the job's variables or None in `env`


def gather(
    store: Store, rules: Rules, environments: Named, binaries: Named, *, discover: bool, planned: Named = ()
) -> dict[str, Any]:
    hung = find_hung_mounts()
    with avoiding(hung):
        facts = _gather(store, rules, environments, binaries, discover, planned)
    facts["notes"] += [f"The mount {folder} does not answer, so nothing there was inspected." for folder in hung]
    return _as_utf8(facts)


def _gather(
    store: Store, rules: Rules, environments: Named, binaries: Named, discover: bool, planned: Named
) -> dict[str, Any]:
    search = search_usual_places() if discover else None  # it runs while nvidia-smi does
    hardware = describe_hardware()
    notes = hardware.notes
    state = State()
    with _noting(notes, "The store"):
        state = store.load()
    generation = store.generation_folder(state.current) if state.current else None
    has_compiler = any(build.component == "nvcc" for _, build in state.contents(state.active))
    toolkits = find_toolkits([generation] if generation and has_compiler else [])

    view, owners, login = PlannedView(planned) if planned else View(), Owners(store, state), login_shell()
    tracer = Tracer(view, owners, rules)
    consumers = Consumers(tracer, owners, rules, login)
    found, search_notes = search.result() if search else ([], [])
    notes += search_notes
    described = {
        "environments": list(_environments(consumers, environments, ["/usr", *found] if discover else [], notes)),
        "binaries": list(_binaries(consumers, binaries, notes)),
    }

    in_store = [f"{generation}/lib64"] if generation else []
    folders = distinct_folders([*system_folders(view.cache, toolkits), *in_store, *consumers.folders])
    libraries = find_libraries(folders, owners, view.cache, toolkits)
    libraries = [row for row in libraries if not view.is_gone(row["path"])]
    system: dict[str, Any] = {"loads": {}, "faults": []}
    with _noting(notes, "The system's libraries"):
        system = tracer.system([row["soname"] for row in libraries if row["on_loader_path"]], login)
    includes = [f"{toolkit['path']}/include" for toolkit in toolkits if toolkit["default"]]
    apt = None
    with _noting(notes, "apt"):
        apt = describe_apt()
    return {
        "os": describe_os(),
        "tools": describe_tools([*found, *(environment["path"] for environment in described["environments"])]),
        "apt": apt,
        "driver": hardware.driver,
        "gpus": hardware.gpus,
        "toolkits": toolkits,
        "libraries": libraries,
        **described,
        "system": {"library_path": library_path(login), **system},
        "headers": find_headers([*login.entries("CPATH"), *includes]),
        "file_faults": list(file_faults(folders)),
        "store": _describe_store(store, state, generation),
        "notes": notes,
    }


@contextlib.contextmanager
def _noting(notes: list[str], subject: str) -> Iterator[None]:
    """One damaged thing must not cost the other facts."""
    try:
        yield
    except (OSError, ValueError, ElfError, GpuFleetError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        notes.append(f"{subject} could not be inspected: {reason.rstrip('.')}.")


def _environments(consumers: Consumers, named: Named, found: Sequence[str], notes: list[str]) -> Iterator[Any]:
    wanted = [(prefix_of(os.path.expanduser(item["path"])), item["env"], True) for item in named]
    taken = {os.path.realpath(prefix) for prefix, _, _ in wanted}
    others = distinct_folders(prefix for prefix in found if prefix.startswith("/") and "\0" not in prefix)
    wanted += [(prefix, None, False) for prefix in others if os.path.realpath(prefix) not in taken]
    for prefix, variables, is_named in wanted:
        with _noting(notes, prefix):
            environments = environments_in(prefix)
            if not environments and (is_named or os.path.exists(f"{prefix}/pyvenv.cfg")):
                os.listdir(prefix)
                raise GpuFleetError("it has no lib/python3.*/site-packages that can be read")
            for environment in environments:
                for site in environment.own_sites:
                    os.listdir(site)
                yield from filter(None, [consumers.environment(environment, variables, named=is_named)])


def _binaries(consumers: Consumers, named: Named, notes: list[str]) -> Iterator[dict[str, Any]]:
    for item in named:
        path = os.path.expanduser(item["path"])
        with _noting(notes, path):
            Elf(path).close()  # for the reason, if it is no program
            yield consumers.binary(path, item["env"])


def _describe_store(store: Store, state: State, generation: str | None) -> dict[str, Any]:
    return {
        "prefix": store.prefix,
        "generation": generation,
        "system_wide": bool(state.active and state.active.system_wide),
        "last_run": state.undo.run if state.undo else None,
        "undone_run": state.undone,
        "builds": [
            {**asdict(build), "dev": member.dev, "static": member.static, "toolkit": member.toolkit}
            for member, build in state.contents(state.active)
        ],
    }


def _as_utf8(facts: dict[str, Any]) -> dict[str, Any]:
    """Ansible refuses a whole result over one file name that is not UTF-8."""
    clean: dict[str, Any] = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(facts, ensure_ascii=False)))
    return clean
