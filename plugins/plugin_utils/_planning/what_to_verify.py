"""What gpu_verify should look at, from a host's facts."""

from collections.abc import Sequence
from typing import Any

from ...module_utils import _versions
from ...module_utils._discovery.environments import prefix_of
from ...module_utils._model.changes import LibraryEntry
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.records import StoredBuild
from ...module_utils._model.workloads import EnvironmentRun
from ...module_utils._packages.managers import MANAGERS, packages_of
from .._knowledge.tables import components
from .workloads import run_of


def _entry(library: Library) -> LibraryEntry:
    return {"component": library["component"], "version": library["version"] or "", "path": library["path"]}


def system_libraries(facts: Facts) -> list[LibraryEntry]:
    return [
        _entry(library)
        for library in facts["libraries"]
        if library["on_loader_path"] and library["origin"] != "store" and library["version"]
    ]


def with_our_packages(libraries: Sequence[LibraryEntry], facts: Facts) -> list[LibraryEntry]:
    """Adds our packages, which are always checked, except for toolkits that are off the loader's path."""
    sets = packages_of(facts)["sets"]
    ours = {package["name"] for item in sets for package in item["packages"]}
    # Packages that await removal are hidden by the store's copy, which is the one to check.
    in_store = {
        library["soname"]
        for library in facts["libraries"]
        if library["origin"] == "store" and library["on_loader_path"]
    }
    packaged = [
        _entry(library)
        for library in facts["libraries"]
        if library["origin"] in MANAGERS and library["package"] in ours and library["version"]
        if library["on_loader_path"]
        or not (components()[library["component"]].in_toolkit or library["soname"] in in_store)
    ]
    return list({library.get("path"): library for library in [*packaged, *libraries]}.values())


def toolkits(facts: Facts) -> list[str]:
    return [toolkit["path"] for toolkit in sorted(facts["toolkits"], key=lambda toolkit: not toolkit["default"])]


def environments(facts: Facts, named: Sequence[NamedPath], *, only_named: bool) -> list[EnvironmentRun]:
    """Adds each environment's variables again. The facts omit them, since they may hold secrets."""
    ends = {prefix_of(item["path"]): item["env"] for item in named if item["env"] is not None}

    def variables_of(path: str) -> Any:
        # Only the host can expand ~, so match such a path by its end.
        in_a_home = (env for start, env in ends.items() if start[0] == "~" and path.endswith(start[start.find("/") :]))
        return ends.get(path) or next(in_a_home, None)

    return [
        run_of(it, facts, variables_of(it["path"])) for it in facts["environments"] if it["named"] or not only_named
    ]


def cudnn_with_headers(facts: Facts, outside_the_store: Sequence[LibraryEntry]) -> tuple[str, str | None] | None:
    """The version of a cuDNN with headers, as the checks name it, and its CUDA major if that is known."""
    checked: list[StoredBuild | LibraryEntry] = [*facts["store"]["builds"], *outside_the_store]
    for library in facts["libraries"]:
        if library["component"] == "cudnn" and library["headers"]:
            for item in checked:
                if item["component"] == "cudnn" and _versions.agree(item["version"], library["version"]):
                    return item["version"], library["cuda"]
    return None
