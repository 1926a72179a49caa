"""NVIDIA's wheels, which have the same libraries and version numbers as its tarballs."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils import _versions
from ...module_utils._model.build import Build
from .._knowledge.tables import is_built_for, toolkit_versions
from .offers import NoBuildError, Offer, Platform, Query, nearest


class Wheels:
    def __init__(self, list_versions: Callable[[str, Platform], list[str]]) -> None:
        self._list_versions = list_versions

    def find(self, query: Query) -> Offer:
        name, project = query.component.name, query.component.wheel_project(query.cuda)
        if project is None:
            raise NoBuildError(f"NVIDIA publishes no complete {name} wheel for CUDA {_versions.major(query.cuda)}")
        if query.static:
            raise NoBuildError("wheels hold no static libraries, which gpu_static asks for")
        published = self._list_versions(project, query.platform)
        allowed = sorted(filter(query.specifier.allows, published), key=_versions.parse, reverse=True)
        choice = _choose_in_toolkit(query, allowed) if query.component.in_toolkit else _choose_newest(query, allowed)
        if choice is None:
            within = f" that is known to be of CUDA {query.cuda}" if allowed else ""
            raise NoBuildError(
                f"pip finds no such {project}{within} for {query.platform.architecture} and glibc "
                f"{query.platform.glibc}{nearest(published, query.specifier)}"
            )
        version, cuda = choice
        plain = _versions.dotted(_versions.parse(version))  # without any .post1
        return Offer(Build(name, plain, cuda, "wheel", wheel=f"{project}=={version}"))


def _choose_newest(query: Query, versions: list[str]) -> tuple[str, str] | None:
    return (versions[0], _versions.major(query.cuda)) if versions else None


def _choose_in_toolkit(query: Query, versions: list[str]) -> tuple[str, str] | None:
    name, major = query.component.name, _versions.major(query.cuda)
    by_release = toolkit_versions(name)
    for label in query.releases(list(by_release)):
        for version in versions:
            if _versions.parse(version) == _versions.parse(by_release[label]):
                return version, label
    if query.specifier or query.cuda == major:
        return _choose_newest(query, [version for version in versions if is_built_for(name, version, None, major)])
    return None
