"""The checks in their order, from the files on disk to the user's own commands."""

from __future__ import annotations

import os
from typing import Any, Iterator, Mapping

from .._errors import GpuFleetError
from .._families import FAMILIES
from .._model.check import FAILED, SKIPPED, Check, Installed
from .._probes.commands import command_check
from .._probes.compute import compute_checks
from .._probes.frameworks import framework_checks
from .._probes.gpus import choose_gpus
from .._probes.load import load_check
from .._probes.samples import sample_check
from .._store.generation import installed_in, integrity_check
from .._store.linkage import serving_here
from .._store.store import Store
from .mnist import mnist_check


def all_checks(options: Mapping[str, Any]) -> Iterator[Check]:
    """`options` are those of the module gpu_verify."""
    store, timeout = Store(options["prefix"]), options["timeout"]
    installed = [_outside_the_store(library) for library in options["libraries"] or ()]
    toolkits, env_script = list(options["toolkits"] or ()), None
    state = store.load()
    generation = serving_here(store, state)
    if generation:
        store.require_trusted()
        yield integrity_check(store, state, generation, thorough=options["checksums"])
        installed[:0] = installed_in(store, state, generation, system_wide=generation.system_wide)
        toolkits.insert(0, store.generation_folder(generation.number))
        env_script = None if generation.system_wide else f"{toolkits[0]}/env.sh"
    if not installed:
        yield Check("load", SKIPPED, f"no library is installed on the system or in {store.prefix}")

    loadable = []
    for item in installed:
        loaded = load_check(item, timeout)
        if loaded is None:
            continue
        yield loaded
        if loaded.status != FAILED:  # the later checks would only fail for the same reason
            loadable.append(item)
            sample = sample_check(item, toolkits, timeout)
            if sample:
                yield sample

    gpus = choose_gpus(options["gpus"], busy_too=options["busy_gpus"], required=options["require_gpu"])
    yield from gpus.passed_over
    yield from compute_checks(loadable, gpus, timeout)
    if options["mnist"]:
        samples = options["mnist_samples"]
        is_loadable = any(item.component == "cudnn" and item.version == samples.get("version") for item in loadable)
        samples = samples if is_loadable or samples.get("skip") else {"skip": "cuDNN does not load"}
        yield mnist_check(samples, loadable, toolkits, gpus, timeout)
    if options["frameworks"]:
        yield from framework_checks(options["environments"], gpus, timeout)
    for command in options["commands"]:
        yield command_check(command, env_script, gpus, timeout)


def _outside_the_store(library: Mapping[str, str]) -> Installed:
    if library["component"] not in FAMILIES:
        raise GpuFleetError(f"libraries has the component {library['component']!r}. Give one of {', '.join(FAMILIES)}.")
    return Installed(library["component"], library["version"], os.path.dirname(library["path"]), system_wide=True)
