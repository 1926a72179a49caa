"""Plans gpu_state=absent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils import _versions
from ...module_utils._model.records import BuildName
from .._knowledge.tables import components
from .._requests import Request
from .host import Host, OwnBuild, is_packaged, version_of
from .plan import KEEP, REMOVE, Step


def plan_removal(requests: Sequence[Request], cuda: str | None, host: Host) -> list[Step]:
    steps: dict[tuple[str | None, ...], Step] = {}
    for request in requests:
        for step in _steps(replace(request, cuda=request.cuda or _versions.major(cuda) or None), host):
            steps.setdefault((step.component, step.version, step.cuda, step.action), step)
    return list(steps.values())


def removal_of(build: OwnBuild, why: str) -> Step:
    step = Step(build["component"], build["version"], build["cuda"], build["source"], REMOVE, why)
    if is_packaged(build):
        name: BuildName = {"component": step.component, "version": step.version, "cuda": build["cuda"]}
        return replace(step, package_set={**name, "dev": False, "static": False, "packages": []})
    return replace(step, archive={"component": step.component, "version": step.version})


def _steps(request: Request, host: Host) -> Iterator[Step]:
    component = components()[request.component]
    builds = [build for build in host.own_builds(component.name) if request.specifier.allows(build["version"])]
    for build in [build for build in builds if request.cuda and not _versions.agree(build["cuda"], request.cuda)]:
        builds.remove(build)
        why = f"only builds for CUDA {request.cuda} are to be removed"
        yield Step(component.name, build["version"], build["cuda"], build["source"], KEEP, why)
    yield from (removal_of(build, "asked to remove it") for build in builds)
    for library in host.unmanaged(component.name):
        if request.specifier.allows(version_of(library)):
            why = f"someone else installed {library['path']}, so it stays"
            yield Step(component.name, version_of(library), library["cuda"], library["origin"], KEEP, why)
    for name in component.brings:
        # A set takes all its members along. nvcc takes its own parts, but not the runtime that jobs may use.
        if not component.archive or (builds and components()[name].part):
            yield from _steps(Request(name, cuda=request.cuda), host)
