"""Lays out, from a host's facts, the files of that host that a new environment would use."""

import json
import os
from collections.abc import Iterable

from ...module_utils import _versions
from ...module_utils._discovery.toolkits import DEFAULT_TOOLKIT, LIBDEVICE, PTXAS
from ...module_utils._model.facts import Facts, Library
from ...module_utils._nvidia.families import FAMILIES, split_name
from .._knowledge import compatibility
from .._knowledge.tables import table
from .nvidia_files import nvidia_library, write_driver, write_versioned
from .stand_ins import Layer, StandIn

_SYSTEM_FOLDER = "/usr/lib64"


def lay_out_host(layer: Layer, facts: Facts, python: str, assumed: Iterable[str]) -> dict[str, str]:
    """Returns a job's variables there. `assumed` are libraries of which the facts say nothing, such as libstdc++."""
    cache: dict[str, list[str]] = {}
    for soname in assumed:
        layer.write(f"{_SYSTEM_FOLDER}/{soname}", StandIn(soname))
    for library in facts["libraries"]:
        for soname, path in _write_library(layer, library, facts).items():
            if library["on_loader_path"]:
                cache.setdefault(soname, []).append(path)
    cache["libcuda.so.1"] = _write_drivers(layer, facts)
    cache["libnvidia-ml.so.1"] = [f"{_SYSTEM_FOLDER}/libnvidia-ml.so.1"]
    layer.write_cache(cache)
    # Facts do not tell whether the Python of a future environment has its headers.
    layer.write(f"/usr/include/python{python}/Python.h")
    layer.write(f"/usr/bin/python{python}", StandIn("python"))
    if facts["tools"]["gcc"]:
        layer.write("/usr/bin/c++")
        layer.write("/usr/bin/gcc")
    _write_toolkits(layer, facts)
    compilers = [f"{toolkit['path']}/bin" for toolkit in facts["toolkits"] if toolkit["by_path_alone"]]
    searched = [entry["path"] for entry in facts["system"]["library_path"]]
    return {"PATH": ":".join([*compilers, "/usr/bin"]), "LD_LIBRARY_PATH": ":".join(searched)}


def _write_library(layer: Layer, library: Library, facts: Facts) -> dict[str, str]:
    """The facts have only a component's main library, and tell which of its other parts are missing."""
    version, suffix = library["version"], split_name(library["soname"])[1]
    stems = [stem for stem in FAMILIES[library["component"]].stems[1:] if "*" not in stem]
    stems += compatibility.cudnn_parts(version) if library["component"] == "cudnn" and version else []
    missing = facts["system"]["loads"] if library["on_loader_path"] else {}
    sonames = [library["soname"], *(f"{stem}.so.{suffix}" for stem in stems)]
    cuda = library["cuda"] or _cuda_with(library["soname"])
    paths = {name: os.path.join(os.path.dirname(library["path"]), name) for name in sonames if name not in missing}
    for soname, path in paths.items():
        write_versioned(layer, path, version, nvidia_library(soname, version, cuda, sonames))
    return paths


def _cuda_with(soname: str) -> str | None:
    """The CUDA major, if only one has a library of that name."""
    by_cuda = table("frameworks")["sonames"]
    majors = [cuda for cuda, components in by_cuda.items() if any(soname in names for names in components.values())]
    return majors[0] if len(majors) == 1 else None


def _write_drivers(layer: Layer, facts: Facts) -> list[str]:
    """Returns the copies of libcuda that are in the loader's cache."""
    copies = []
    if facts["gpus"]:  # a driver that was not described is taken to be new enough
        copies.append(write_driver(layer, _SYSTEM_FOLDER, facts["driver"]["version"] if facts["driver"] else None))
    other = facts["system"]["loads"].get("libcuda.so.1")
    if other and other["path"] is not None and not other.get("stub"):
        is_own = facts["driver"] and _versions.agree(other["version"], facts["driver"]["version"])
        path = None if is_own else write_driver(layer, os.path.dirname(other["path"]), other["version"])
        copies = [path, *copies] if path and not other.get("entry") else copies
    return copies


def _write_toolkits(layer: Layer, facts: Facts) -> None:
    for root in facts["xla_roots"]:
        layer.write(f"{root}/{LIBDEVICE}")
        layer.write(f"{root}/{PTXAS}")
    for toolkit in facts["toolkits"]:
        path = toolkit["path"]
        layer.write(f"{path}/version.json", json.dumps({"cuda": {"version": toolkit["version"]}}))
        for component in filter(FAMILIES.__contains__, toolkit["headers"]):
            layer.write(f"{path}/include/{FAMILIES[component].headers[0]}")
        if "cudart" in toolkit["headers"]:
            layer.write(f"{path}/include/vector_types.h")
        if toolkit["nvcc"]:
            layer.write(f"{path}/bin/nvcc")
        if path in facts["xla_roots"]:
            layer.write(f"{path}/{PTXAS}", f"compilation tools, release {toolkit['version']}")
    linked = next((it["path"] for it in facts["toolkits"] if it["linked"] and it["default"]), DEFAULT_TOOLKIT)
    if linked != DEFAULT_TOOLKIT:
        _link_default(layer, linked)


def _link_default(layer: Layer, toolkit: str) -> None:
    """Libraries may be known by their path through the link. Those move to the toolkit's own folder."""
    through_link = layer.folder / DEFAULT_TOOLKIT.lstrip("/")
    for folder, _, names in os.walk(through_link, topdown=False):
        for name in names:
            file = os.path.join(folder, name)
            os.replace(file, layer.place(os.path.join(toolkit, os.path.relpath(file, through_link))))
        os.rmdir(folder)
    layer.link(DEFAULT_TOOLKIT, toolkit)
