"""What our tables say of the releases of frameworks and of NVIDIA's wheels. It stands in for a package index."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
from ...module_utils._nvidia.families import FAMILIES
from ...module_utils._nvidia.names import cuda_major_of
from .._knowledge.specifier import Specifier
from .._knowledge.tables import Releases, components, known_labels, table, toolkit_versions
from .requirements import floor_of, name_of, specifier_of
from .wanted import stem_of


class Build(NamedTuple):
    """One build of a framework."""

    cuda: str
    cudnn: str | None
    architectures: list[str]  # empty if they are not known
    takes_any_cudnn: bool  # its requirement has no ceiling within the major


def frameworks() -> Mapping[str, Mapping[str, Any]]:
    rules: Mapping[str, Mapping[str, Any]] = table("frameworks")["frameworks"]
    return rules


def framework_of(project: str) -> str | None:
    """The framework that this project is a build of. The project `jax` only brings one."""
    for name, rule in frameworks().items():
        if "builds" in rule and (project == name or re.fullmatch("|".join(rule["distributions"]), project)):
            return name
    return None


def component_in(project: str) -> str | None:
    """The library that this wheel of NVIDIA's holds."""
    return next((name for name in FAMILIES if components()[name].wheel == stem_of(project)), None)


def cuda_of_wheel(project: str) -> str:
    """From CUDA 13 on, the toolkit's wheels have no suffix."""
    return cuda_major_of(project) or str(max(map(int, table("releases")["wheels"])))


def release_of(framework: str, version: str) -> Releases | None:
    rows: list[Releases] = table("builds").get(framework, {}).get("releases", [])
    return next((row for row in rows if is_in_span(version, row)), None)


def build_of(framework: str, project: str, version: str, label: str | None) -> Build | None:
    """`label` is that of a build on its makers' own index, such as cu126. None for a CPU build, or an unknown one."""
    rule, release = frameworks()[framework], release_of(framework, version)
    if label == "cpu" or project not in [it.get("package", framework) for it in rule["builds"]]:
        return None
    major = cuda_major_of(project.removesuffix("x"))
    rows = [it for it in rule["builds"] if it.get("package", framework) == project]
    rows = [it for it in rows if specifier_of(it["install"]).allows(version)]
    cudas = [*(release["builds"] if release else ()), *(it["cuda"] for it in rows)]
    if label:
        cudas, rows = [f"{label[2:-1]}.{label[-1]}"], rule.get("variants", [])
    cuda = next((it for it in cudas if not major or _versions.major(it) == major), major)
    if cuda is None:
        return None
    row: Mapping[str, Any] = next((it for it in rows if _versions.agree(it["cuda"], cuda)), {})
    cudnn = release["builds"].get(cuda) if release else None
    return Build(cuda, cudnn, row.get("architectures", "").split(), row.get("any_cudnn", False))


def wheels_of(framework: str, build: Build) -> Iterator[str]:
    """Its requirements on the wheels of NVIDIA's libraries."""
    for name in table("builds")[framework]["uses"]:
        if name in FAMILIES and (project := components()[name].wheel_project(build.cuda)):
            yield project
    if build.cudnn:
        major = int(_versions.major(build.cudnn))
        versions = f">={build.cudnn},<{major + 1}" if build.takes_any_cudnn else f"=={build.cudnn}.*"
        yield f"{components()['cudnn'].wheel_project(build.cuda)}{versions}"


def versions_of_library(component: str, cuda: str | None) -> list[str]:
    if not components()[component].in_toolkit:
        return known_labels(components()[component].product)
    releases = toolkit_versions(component).items()
    return [version for release, version in releases if not cuda or _versions.agree(release, cuda)]


def likely_version(requirement: str, python: str) -> str | None:
    """The newest release that the tables know and that it allows. None for a project that they do not know."""
    project = name_of(requirement)
    if component := component_in(project):
        return newest(specifier_of(requirement), versions_of_library(component, cuda_of_wheel(project)))
    if framework := framework_of(project):
        rows = table("builds")[framework]["releases"]
        rows = [it for it in rows if not python or is_in_span(python, {"from": it["python"][0], "to": it["python"][1]})]
        return newest(specifier_of(requirement), [_whole(row[end]) for row in rows for end in ("from", "to")])
    return None


def newest(allowed: Specifier, known: list[str]) -> str | None:
    """If the tables have no such release, it is taken to be the lowest that is allowed."""
    floor = floor_of(allowed)
    beside = [_whole(_versions.dotted(it)) for it in (floor, (*floor[:-1], floor[-1] + 1))] if floor else []
    if len(allowed.pinned) >= 3:
        return _versions.dotted(allowed.pinned)
    return max(filter(allowed.allows, known), key=_versions.parse, default=None) or next(
        filter(allowed.allows, beside), None
    )


def _whole(version: str) -> str:
    parts = _versions.parse(version)
    return _versions.dotted((*parts, 0, 0)[: max(len(parts), 3)])
