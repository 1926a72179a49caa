"""Puts together `ansible_facts.gpufleet`."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Iterator, Sequence

from ._discovery.consumers import Consumers, library_path
from ._discovery.driver import describe_hardware
from ._discovery.environments import environments_in, prefix_of, search_usual_places
from ._discovery.frameworks import Rules
from ._discovery.hung_mounts import avoiding, find_hung_mounts
from ._discovery.hygiene import file_faults, find_headers
from ._discovery.libraries import distinct_folders, find_libraries, system_folders
from ._discovery.machine import describe_machine
from ._discovery.owners import Owners
from ._discovery.shell import login_shell
from ._discovery.system import describe_os, describe_tools, find_package_manager
from ._discovery.toolkits import find_toolkits
from ._discovery.tracing import Tracer
from ._errors import GpuFleetError
from ._loader.elf import Elf, ElfError
from ._loader.planned import PlannedView
from ._loader.view import View
from ._model.environment import EnvironmentFacts, NamedPath
from ._model.facts import Facts
from ._model.planned import PlannedFile
from ._model.trace import BinaryFacts, Trace
from ._recorded import Records
from ._store.store import Store


def gather(
    store: Store,
    rules: Rules,
    environments: Sequence[NamedPath],
    binaries: Sequence[NamedPath],
    *,
    discover: bool,
    planned: Sequence[PlannedFile] = (),
) -> Facts:
    hung = find_hung_mounts()
    with avoiding(hung):
        facts = _gather(store, rules, environments, binaries, discover, planned)
    facts["notes"] += [f"The mount {folder} does not answer, so nothing there was inspected." for folder in hung]
    return _as_utf8(facts)


def _gather(
    store: Store,
    rules: Rules,
    named_environments: Sequence[NamedPath],
    named_binaries: Sequence[NamedPath],
    discover: bool,
    planned: Sequence[PlannedFile],
) -> Facts:
    search = search_usual_places() if discover else None  # it runs while nvidia-smi does
    hardware, records = describe_hardware(), Records(store)
    notes = hardware.notes
    toolkits = find_toolkits([records.generation] if records.generation and records.has_compiler else [])
    view, owners, login = PlannedView(planned) if planned else View(), Owners(records.builds_by_folder()), login_shell()
    tracer = Tracer(view, owners, rules)
    consumers = Consumers(tracer, owners, rules, login)

    found, search_notes = search.result() if search else ([], [])
    notes += search_notes
    others = ["/usr", *found] if discover else []
    environments = list(_environments(consumers, records, named_environments, others, notes))
    binaries = list(_binaries(consumers, named_binaries, notes))

    in_store = [f"{records.generation}/lib64"] if records.generation else []
    folders = distinct_folders([*system_folders(view.cache, toolkits), *in_store, *consumers.folders])
    libraries = find_libraries(folders, owners, view.cache, toolkits)
    libraries = [row for row in libraries if not view.is_gone(row["path"])]
    system: Trace = {"loads": {}, "faults": []}
    with _noting(notes, "The system's libraries"):
        system = tracer.system([row["soname"] for row in libraries if row["on_loader_path"]], login)
    includes = [f"{toolkit['path']}/include" for toolkit in toolkits if toolkit["default"]]
    recorded = records.describe()
    return {
        "os": describe_os(),
        "tools": describe_tools([*found, *(environment["path"] for environment in environments)]),
        "package_manager": find_package_manager(),
        "machine": describe_machine(hardware, view.cache),
        "driver": hardware.driver,
        "gpus": hardware.gpus,
        "toolkits": toolkits,
        "libraries": libraries,
        "environments": environments,
        "binaries": binaries,
        "system": {"library_path": library_path(login), **system},
        "headers": find_headers([*login.entries("CPATH"), *includes]),
        "file_faults": list(file_faults(folders)),
        **recorded,
        "notes": [*notes, *(record["message"] for record in recorded["unreadable_records"])],
    }


@contextlib.contextmanager
def _noting(notes: list[str], subject: str) -> Iterator[None]:
    """One damaged thing must not cost the other facts."""
    try:
        yield
    except (OSError, ValueError, ElfError, GpuFleetError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        notes.append(f"{subject} could not be inspected: {reason.rstrip('.')}.")


def _environments(
    consumers: Consumers, records: Records, named: Sequence[NamedPath], found: Sequence[str], notes: list[str]
) -> Iterator[EnvironmentFacts]:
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
                described = consumers.environment(environment, variables, records.repairs_of(prefix), named=is_named)
                if described:
                    yield described


def _binaries(consumers: Consumers, named: Sequence[NamedPath], notes: list[str]) -> Iterator[BinaryFacts]:
    for item in named:
        path = os.path.expanduser(item["path"])
        with _noting(notes, path):
            Elf(path).close()  # for the reason, if it is no program
            yield consumers.binary(path, item["env"])


def _as_utf8(facts: Facts) -> Facts:
    """Ansible refuses a whole result over one file name that is not UTF-8."""
    clean: Facts = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(facts, ensure_ascii=False)))
    return clean
