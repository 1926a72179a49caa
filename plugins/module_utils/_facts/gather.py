"""Puts together `ansible_facts.gpufleet`."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Iterator, Sequence

from .._discovery.consumers import Consumers, library_path
from .._discovery.driver import describe_hardware
from .._discovery.environments import environments_in, prefix_of
from .._discovery.frameworks import Rules
from .._discovery.jit import serves_xla
from .._discovery.libraries import distinct_folders, file_faults, find_headers, find_libraries, system_folders
from .._discovery.machine import describe_machine
from .._discovery.owners import Owners
from .._discovery.search import notes_on, search_usual_places
from .._discovery.shell import login_shell
from .._discovery.system import describe_os, describe_tools, find_package_manager
from .._discovery.toolkits import find_toolkits
from .._discovery.tracing import Tracer
from .._errors import GpuFleetError
from .._loader.elf import Elf, ElfError
from .._loader.view import PlannedView, View
from .._model.environment import EnvironmentFacts, NamedPath
from .._model.facts import Facts, Uninspected
from .._model.trace import BinaryFacts, PlannedFile, Trace
from .._store.store import Store
from .._system.mounts import avoiding, find_hung_mounts, mount_reached
from .from_records import Records


def gather(
    store: Store,
    rules: Rules,
    environments: Sequence[NamedPath],
    binaries: Sequence[NamedPath],
    *,
    discover: bool,
    planned: Sequence[PlannedFile] = (),
    stacks_root: str | None = None,
    view: View | None = None,
) -> Facts:
    hung = find_hung_mounts()
    with avoiding(hung) as wanted:
        view = view or (PlannedView(planned) if planned else View())
        facts = _gather(store, rules, environments, binaries, discover, view, stacks_root)
    facts["notes"] += [f"The mount {folder} does not answer, so nothing there was inspected." for folder in hung]
    explained = {mount_reached(item["path"], hung) for item in facts["uninspected"] if hung}
    facts["uninspected"] += [
        {"kind": "mount", "path": mount, "cause": f"it does not answer, and hides {path}", "absent": False}
        for mount, path in wanted.items()
        if mount not in explained
    ]
    return _as_utf8(facts)


def _gather(
    store: Store,
    rules: Rules,
    named_environments: Sequence[NamedPath],
    named_binaries: Sequence[NamedPath],
    discover: bool,
    view: View,
    stacks_root: str | None,
) -> Facts:
    search = search_usual_places() if discover else None  # it runs while nvidia-smi does
    hardware, records = describe_hardware(), Records(store, stacks_root)
    notes, unseen = hardware.notes, _Unseen()
    owners, login = Owners(records.builds_by_folder()), login_shell()
    with_compiler = [records.generation] if records.generation and records.has_compiler else []
    toolkits = find_toolkits(with_compiler, shell=login.variables)
    tracer = Tracer(view, owners, rules)
    consumers = Consumers(tracer, owners, rules, login)

    found, searched = search.result() if search else ([], None)
    notes += notes_on(searched) if searched else ()
    others = ["/usr", *found] if discover else []
    environments = list(_environments(consumers, records, named_environments, others, unseen))
    binaries = list(_binaries(consumers, named_binaries, unseen))

    in_store = [f"{records.generation}/lib64"] if records.generation else []
    folders = distinct_folders([*system_folders(view.cache, toolkits), *in_store, *consumers.folders])
    libraries = find_libraries(folders, owners, view.cache, toolkits)
    libraries = [row for row in libraries if not view.is_gone(row["path"])]
    system: Trace = {"loads": {}, "faults": []}
    with unseen.noting("system", "The system's libraries"):
        system = tracer.system([row["soname"] for row in libraries if row["on_loader_path"]], login)
    includes = [f"{toolkit['path']}/include" for toolkit in toolkits if toolkit["default"]]
    roots = [*(toolkit["path"] for toolkit in toolkits), records.generation]
    recorded = records.describe()
    return {
        "os": describe_os(),
        "tools": describe_tools([*found, *(environment["path"] for environment in environments)]),
        "package_manager": find_package_manager(),
        "machine": describe_machine(hardware, view.cache),
        "driver": hardware.driver,
        "gpus": hardware.gpus,
        "toolkits": toolkits,
        "xla_roots": [root for root in dict.fromkeys(roots) if root and serves_xla(root)],
        "libraries": libraries,
        "environments": environments,
        "binaries": binaries,
        "system": {"library_path": library_path(login), **system},
        "headers": find_headers([*login.entries("CPATH"), *includes]),
        "file_faults": list(file_faults(folders, owners)),
        **recorded,
        "search": searched,
        "uninspected": unseen.items,
        "notes": [*notes, *unseen.notes, *(record["message"] for record in recorded["unreadable_records"])],
    }


class _Unseen:
    def __init__(self) -> None:
        self.items: list[Uninspected] = []
        self.notes: list[str] = []

    @contextlib.contextmanager
    def noting(self, kind: str, path: str) -> Iterator[None]:
        """Records an error as an uninspected item, so that the other facts are still gathered."""
        try:
            yield
        except (OSError, ValueError, ElfError, GpuFleetError) as error:
            cause = (getattr(error, "strerror", None) or str(error)).rstrip(".")
            is_absent = isinstance(error, FileNotFoundError) and not os.path.lexists(path)
            self.items.append({"kind": kind, "path": path, "cause": cause, "absent": is_absent})
            self.notes.append(f"{path} could not be inspected: {cause}.")


def _environments(
    consumers: Consumers, records: Records, named: Sequence[NamedPath], found: Sequence[str], unseen: _Unseen
) -> Iterator[EnvironmentFacts]:
    wanted = [(prefix_of(os.path.expanduser(item["path"])), item["env"], True) for item in named]
    taken = {os.path.realpath(prefix) for prefix, _, _ in wanted}
    others = distinct_folders(prefix for prefix in found if prefix.startswith("/") and "\0" not in prefix)
    wanted += [(prefix, None, False) for prefix in others if os.path.realpath(prefix) not in taken]
    for prefix, variables, is_named in wanted:
        with unseen.noting("environment", prefix):
            environments = environments_in(prefix)
            if not environments and (is_named or os.path.exists(f"{prefix}/pyvenv.cfg")):
                _raise_if_unreadable(prefix)
                if is_named:
                    raise GpuFleetError("it has no lib/python3.*/site-packages")
            for environment in environments:
                for site in environment.own_sites:
                    os.listdir(site)
                described = consumers.environment(environment, variables, records.repairs_of(prefix), named=is_named)
                if described:
                    yield described
                if described and not environment.python and os.path.islink(f"{prefix}/bin/python"):
                    raise GpuFleetError(f"its Python, {os.path.realpath(f'{prefix}/bin/python')}, is gone or closed")


def _raise_if_unreadable(prefix: str) -> None:
    if "lib" in os.listdir(prefix):
        for name in os.listdir(f"{prefix}/lib"):
            if name.startswith("python3."):
                os.listdir(f"{prefix}/lib/{name}")


def _binaries(consumers: Consumers, named: Sequence[NamedPath], unseen: _Unseen) -> Iterator[BinaryFacts]:
    for item in named:
        path = os.path.expanduser(item["path"])
        with unseen.noting("program", path):
            Elf(path).close()  # raises with the reason if the file is not a program
            yield consumers.binary(path, item["env"])


def _as_utf8(facts: Facts) -> Facts:
    """Ansible refuses a whole result over one file name that is not UTF-8."""
    clean: Facts = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(facts, ensure_ascii=False)))
    return clean
