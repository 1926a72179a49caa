"""Plans gpu_state=absent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils import _versions
from .._catalog.tables import components
from .._requests import Request
from .host import Host, Row
from .plan import KEEP, REMOVE, Step


def plan_removal(requests: Sequence[Request], cuda: str | None, host: Host) -> list[Step]:
    steps: dict[tuple[str | None, ...], Step] = {}
    for request in requests:
        for step in _steps(replace(request, cuda=request.cuda or _versions.major(cuda) or None), host):
            steps.setdefault((step.component, step.version, step.cuda, step.action), step)
    return list(steps.values())


def removal_of(build: Row, why: str) -> Step:
    entry = {"component": build["component"], "version": build["version"]}
    step = Step(build["component"], build["version"], build["cuda"], build["source"], REMOVE, why)
    return (
        replace(step, package_set={**entry, "cuda": step.cuda})
        if step.source == "apt"
        else replace(step, archive=entry)
    )


def _steps(request: Request, host: Host) -> Iterator[Step]:
    component = components()[request.component]
    builds = [build for build in host.stored(component.name) if request.specifier.allows(build["version"])]
    for build in [build for build in builds if request.cuda and not _versions.agree(build["cuda"], request.cuda)]:
        builds.remove(build)
        why = f"only builds for CUDA {request.cuda} are to be removed"
        yield Step(component.name, build["version"], build["cuda"], build["source"], KEEP, why)
    yield from (removal_of(build, "asked to remove it") for build in builds)
    for library in host.unmanaged(component.name):
        if request.specifier.allows(library["version"]):
            why = f"someone else installed {library['path']}, so it stays"
            yield Step(component.name, library["version"], library["cuda"], library["origin"], KEEP, why)
    for name in component.brings:
        # A set takes all its members along. nvcc takes its own parts, but not the runtime that jobs may use.
        if not component.archive or (builds and components()[name].part):
            yield from _steps(Request(name, cuda=request.cuda), host)
