"""Stand-ins for NVIDIA's libraries, whether a wheel or a host has them."""

import os
from collections.abc import Iterable

from ...module_utils import _versions
from ...module_utils._nvidia.families import split_name
from .._knowledge.tables import table, toolkit_versions
from .stand_ins import Layer, StandIn


def sonames_of(components: Iterable[str], cuda: str | None) -> list[str]:
    known = table("frameworks")["sonames"].get(_versions.major(cuda), {})
    return [soname for component in components for soname in known.get(component, ())]


def nvidia_library(soname: str, version: str | None, cuda: str | None, beside: Iterable[str]) -> StandIn:
    """`beside` are the names of the libraries that came with it."""
    stem, release = split_name(soname)[0], _versions.parse(version)
    if stem == "libnvJitLink" and len(release) > 1:
        minors = "|".join(map(str, range(release[1] + 1)))
        return StandIn(soname, defines=rf"(?!__nvJitLink)|\w+_{release[0]}_({minors})$")
    if stem == "libcudnn":
        return StandIn(soname, runpath="$ORIGIN", mentions=[name for name in beside if name.startswith("libcudnn_")])
    components = table("large_libraries")["nvidia"].get(stem, ())
    needed = [name for name in sonames_of(components, cuda) if name != soname]
    runpath = ":".join(["$ORIGIN", *(f"$ORIGIN/../../{component}/lib" for component in components)])
    return StandIn(soname, needed, runpath=runpath, imports=_from_nvjitlink(stem, version, needed))


def _from_nvjitlink(stem: str, version: str | None, needed: Iterable[str]) -> list[tuple[str, str]]:
    """cuSPARSE calls nvJitLink by names that have its own CUDA release in them."""
    linker = next((name for name in needed if name.startswith("libnvJitLink")), None)
    if not (stem == "libcusparse" and linker and len(_versions.parse(version)) > 2):
        return []
    labels = [label for label, its in toolkit_versions("cusparse").items() if _versions.agree(its, version)]
    first = min(map(_versions.parse, labels), default=None)
    return [(f"__nvJitLinkCreate_{first[0]}_{first[1]}", linker)] if first else []


def write_versioned(layer: Layer, path: str, version: str | None, library: StandIn) -> None:
    """As NVIDIA's packages do it: the file is named for its version, and `path` is a link to it."""
    name = f"{os.path.basename(path).partition('.so')[0]}.so.{_versions.dotted(_versions.parse(version))}"
    is_linked = len(_versions.parse(version)) > 1 and name != os.path.basename(path)
    layer.write(os.path.join(os.path.dirname(path), name) if is_linked else path, library)
    if is_linked:
        layer.link(path, name)


def write_driver(layer: Layer, folder: str, version: str | None) -> str:
    """Returns the path of libcuda.so.1."""
    write_versioned(layer, f"{folder}/libcuda.so.1", version, StandIn("libcuda.so.1", defines="cu[A-Z]"))
    write_versioned(layer, f"{folder}/libnvidia-ml.so.1", version, StandIn("libnvidia-ml.so.1", defines="nvml"))
    layer.link(f"{folder}/libcuda.so", "libcuda.so.1")
    return f"{folder}/libcuda.so.1"
