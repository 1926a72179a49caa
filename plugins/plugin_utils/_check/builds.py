"""The builds of a framework that the user's index offers in place of the one that was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
from ...module_utils._nvidia.names import is_nvidia_wheel
from .._catalog.python_index import PythonIndex, Release
from .._catalog.resolver import parse_requirement
from .._knowledge.tables import table
from .wheel_files import framework_of, required_names


@dataclass(frozen=True)
class Build:
    framework: str
    package: str  # the distribution with its native code, such as jax-cuda12-plugin
    version: str
    cuda: str
    cudnn: str | None
    project: str  # what users ask for, such as jax
    extras: tuple[str, ...]  # those that bring NVIDIA's wheels
    has_wheels: bool = False  # whether the user's set has the wheels of those extras
    pins_cudnn: bool = False
    distance: int = 0  # how far it is from the user's build, which has 0

    def requirement(self, *, with_wheels: bool) -> str:
        extras = self.extras if with_wheels else ()
        if not with_wheels and self.project != self.package:  # JAX needs its plugin all the same
            extras = tuple(f"{extra}-local" for extra in self.extras)
        return self.project + (f"[{','.join(extras)}]" if extras else "") + f"=={self.version}"

    def replaces(self, project: str) -> bool:
        """Whether that is the framework, or a part of it that comes in the same version."""
        companions = table("frameworks")["frameworks"][self.framework].get("companions", ())
        is_a_part = project in companions and project.startswith(f"{self.project}-")
        return is_a_part or project == self.project or framework_of(project) == self.framework

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


def is_of_cuda(project: str) -> bool:
    return is_nvidia_wheel(project) or project == "cuda-toolkit"


def builds_of(
    releases: Mapping[str, Release], index: PythonIndex, constraints: Sequence[str]
) -> dict[str, list[Build]]:
    """For each GPU framework among the releases: its own build, and the last of every other minor release."""
    found = {}
    for release in releases.values():
        framework = framework_of(release.project)
        entries = table("frameworks")["frameworks"][framework].get("builds", ()) if framework else ()
        installs = {entry.get("package", framework): entry["install"] for entry in reversed(entries)}
        if not (framework and release.project in installs):
            continue
        builds = [
            build
            for package, install in installs.items()
            for build in _offered(framework, package, install, _versions_of(package, release, index, constraints))
        ]
        own = next((it for it in builds if (it.package, it.version) == (release.project, release.version)), None)
        wheels = set(filter(is_of_cuda, required_names(release, with_extras=True)))
        lines = filter(re.compile("nvidia|cuda.toolkit").match, release.requires)
        extras = tuple(sorted({extra for line in lines for extra in re.findall(r"extra *== *.([\w-]+)", line)}))
        if own:
            found[framework] = [
                replace(
                    build,
                    extras=build.extras or extras,
                    has_wheels=bool(wheels) and wheels <= releases.keys(),
                    pins_cudnn=any(name.startswith("nvidia-cudnn") for name in required_names(release)),
                    distance=_distance(build, own, builds),
                )
                for build in builds
            ]
    return found


def _versions_of(package: str, own: Release, index: PythonIndex, constraints: Sequence[str]) -> list[str]:
    limits = [it.specifier for it in map(parse_requirement, constraints) if canonicalize_name(it.name) == package]
    allowed = [version for version in index.versions(package) if all(version in limit for limit in limits)]
    last = {(_versions.parse(it)[:2], it.partition("+")[2]): it for it in reversed(allowed)}
    return sorted({*last.values(), *([own.version] if package == own.project else [])}, key=_versions.parse)


def _offered(framework: str, package: str, install: str, versions: Sequence[str]) -> Iterator[Build]:
    """A build's CUDA is in its name or its version, or else it is the one that pip installs by default."""
    requirement, rows = parse_requirement(install), table("builds")[framework]["releases"]
    for version in versions:
        row = next((row for row in rows if is_in_span(version, row)), None)
        named = re.search(r"cuda(1[0-9])|\+cu(1[0-9])([0-9])", f"{package} {version}")
        if row is None or ("+" in version and not named):
            continue
        cuda = ".".join(filter(None, named.groups())) if named else next(iter(row["builds"]))
        cudnn = next((cudnn for its, cudnn in row["builds"].items() if _versions.agree(its, cuda)), None)
        yield Build(framework, package, version, cuda, cudnn, requirement.name, tuple(sorted(requirement.extras)))


def _distance(build: Build, own: Build, builds: Sequence[Build]) -> int:
    """The same version for another CUDA comes first. Of two that are equally far, the newer does."""
    order = sorted({_versions.parse(it.version) for it in builds})
    steps = order.index(_versions.parse(build.version)) - order.index(_versions.parse(own.version))
    return 0 if build == own else 1 + 2 * abs(steps) + (steps < 0)
