"""The facts that a host would have in a wanted state, so that the same rules can judge a fix before it is offered."""

import os
import re
from collections.abc import Iterator, Sequence

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts, GpuPackage
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import LibraryPathEntry, Load, SystemTrace
from ...module_utils._nvidia.families import FAMILIES
from .._findings.fixes import InstallComponents, folder_of
from .._knowledge.tables import components, table
from .._model.consumers import component_of, is_usable
from .._model.limits import limits_of
from .known_releases import component_in, cuda_of_wheel, newest, versions_of_library
from .outcome import NoFixError, Outcome
from .requirements import all_of, name_of, specifier_of
from .search_order import SearchOrder
from .simulate_packages import with_packages
from .wanted import Wanted, stem_of


def simulate(facts: Facts, outcome: Outcome) -> Facts:
    """If the outcome changes packages, the facts must have only the environment that it is for."""
    wanted, environment = outcome.wanted, next(iter(facts["environments"]), None)
    on_host = [it for step in wanted.components.values() for it in _in_the_store(step, facts)]
    new = [*on_host, *(_in_the_environment(outcome, environment, facts) if environment else ())]
    replaced = {*outcome.coming, *wanted.removed, *(it["package"] for it in new)}

    def is_gone(copy: Load | Library) -> bool:
        if copy["origin"] in ("pip", "conda"):
            return copy["package"] in replaced
        name = os.path.basename(copy["path"])
        return any(component_of(name) == it["component"] and _is_same_major(copy, it) for it in on_host)

    libraries = [*new, *(it for it in facts["libraries"] if not (is_gone(it) and is_usable(environment, it)))]

    def search_of(job: EnvironmentFacts | SystemTrace, owner: EnvironmentFacts | None = None) -> SearchOrder:
        path = wanted.library_path(it["path"] for it in job["library_path"])
        return SearchOrder([it for it in libraries if is_usable(owner, it)], new, path, wanted.in_front, is_gone)

    def after(job: SystemTrace) -> SystemTrace:
        return {**search_of(job).trace(job), "library_path": _entries(job["library_path"], wanted)}

    # A job's own variables do not reach the other programs on the host.
    is_of_the_system = bool(on_host) or not (facts["environments"] or facts["binaries"])
    return {
        **facts,
        "libraries": libraries,
        "headers": [it for it in facts["headers"] if it["component"] not in {its["component"] for its in on_host}],
        "environments": [_environment(it, outcome, search_of(it, it), facts) for it in facts["environments"]],
        "binaries": [{**it, **after(it)} for it in facts["binaries"]],
        "system": after(facts["system"]) if is_of_the_system else facts["system"],
    }


def _environment(
    environment: EnvironmentFacts, outcome: Outcome, search: SearchOrder, facts: Facts
) -> EnvironmentFacts:
    def with_names_found(package: GpuPackage) -> GpuPackage:
        """Only the store has the names without a version."""
        reached = [it for it in search.new if it["on_loader_path"] or folder_of(it) in search.library_path]
        unfound = {
            name: file
            for name, file in package["unfound"].items()
            if not any(
                name == it["soname"] or (it["origin"], it["component"]) == ("store", component_of(name))
                for it in reached
            )
        }
        return {**package, "unfound": unfound}

    changed = with_packages(environment, outcome, search)
    return {
        **changed,
        "library_path": _entries(environment["library_path"], outcome.wanted),
        "gpu_packages": list(map(with_names_found, changed["gpu_packages"])),
        "plugins": [
            it
            for it in environment["plugins"]
            if os.path.dirname(it["copy"]) not in search.in_front and it["package"] not in outcome.coming
            if any(framework["name"] == it["framework"] for framework in changed["frameworks"])
        ],
    }


def _entries(entries: Sequence[LibraryPathEntry], wanted: Wanted) -> list[LibraryPathEntry]:
    by_path = {it["path"]: it for it in entries}
    return [by_path.get(it, {"path": it, "set_in": None, "driver_stub": None}) for it in wanted.library_path(by_path)]


def _is_same_major(copy: Load | Library, other: Library) -> bool:
    return _versions.major(copy["version"]) in ("", _versions.major(other["version"]))


def _library(component: str, version: str, cuda: str | None, folder: str, origin: str, package: str | None) -> Library:
    usual = table("frameworks")["sonames"].get(cuda, {}).get(component)
    soname = usual[0] if usual else f"{FAMILIES[component].stem}.so.{_versions.major(version)}"
    return {
        "component": component,
        "version": version,
        "soname": soname,
        "path": f"{folder}/{soname}",
        "origin": origin,
        "package": package,
        "cuda": cuda,
        "on_loader_path": origin == "store",
        "headers": False,
    }


def _in_the_store(step: InstallComponents, facts: Facts) -> Iterator[Library]:
    """gpu.yml takes the newest release that the host's limits allow."""
    limits, name, asked = limits_of(facts), name_of(step.requests[0]), specifier_of(step.requests[0])
    for obstacle in limits.obstacles(step.cuda):
        raise NoFixError(obstacle)
    if name not in FAMILIES:
        return
    ranges = limits.cudnn_ranges(step.cuda) if name == "cudnn" else {}
    for what, allowed in ranges.items():
        if not (asked & allowed).is_satisfiable():
            raise NoFixError(f"it needs {name}{asked}, and {what} takes only {name}{allowed}")
    if version := newest(all_of([asked, *ranges.values()]), versions_of_library(name, step.cuda)):
        folder = f"{facts['store']['prefix']}/current/lib"
        yield _library(name, version, _versions.major(step.cuda) or None, folder, "store", None)


def _in_the_environment(outcome: Outcome, environment: EnvironmentFacts, facts: Facts) -> Iterator[Library]:
    own = {it["package"]: it for it in facts["libraries"] if it["package"] and is_usable(environment, it)}
    for project, coming in outcome.coming.items():
        if (component := component_in(project)) and coming.version:
            folder = folder_of(own[project]) if project in own else folder_of_wheel(project, environment)
            copy = _library(component, coming.version, cuda_of_wheel(project), folder, "pip", project)
            if coming.files is None or any(it.endswith(f"/{copy['soname']}") for it in coming.files):
                yield copy
    for name, step in outcome.wanted.in_conda.items():
        old = own.get(name)
        if old and old["origin"] == "conda" and not name.startswith("cuda"):  # those have CUDA's own version
            known = versions_of_library(old["component"], old["cuda"])
            if version := newest(specifier_of(step.packages[0]), known):
                yield _library(old["component"], version, None, folder_of(old), "conda", name)


def folder_of_wheel(project: str, environment: EnvironmentFacts) -> str:
    """Where one of NVIDIA's wheels puts its libraries. Those of the toolkit share a folder from CUDA 13 on."""
    sites = [it for it in environment["sites"] if re.match(re.escape(environment["path"]) + "/", it)]
    is_shared = project == stem_of(project) and components()[str(component_in(project))].in_toolkit
    name = f"cu{cuda_of_wheel(project)}" if is_shared else stem_of(project).removeprefix("nvidia-").replace("-", "_")
    return f"{next(iter([*sites, *environment['sites']]), environment['path'])}/nvidia/{name}/lib"
