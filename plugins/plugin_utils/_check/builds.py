"""The builds of a framework that the user's index offers in place of the one that was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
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
    pins_cudnn: bool
    distance: int = 0  # how many builds lie between it and the user's, which has 0

    @property
    def parts(self) -> list[str]:
        """The other distributions of the framework, which come in the same version."""
        return [
            self.framework,
            *(
                it
                for it in table("frameworks")["frameworks"][self.framework].get("companions", ())
                if it.startswith("jax")
            ),
        ]

    def requirement(self, *, with_wheels: bool) -> str:
        extras = self.extras if with_wheels else ()
        if not with_wheels and self.project != self.package:  # JAX is nothing without its plugin
            extras = tuple(f"{extra}-local" for extra in self.extras)
        return self.project + (f"[{','.join(extras)}]" if extras else "") + f"=={self.version}"

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


def builds_of(
    releases: Mapping[str, Release], index: PythonIndex, constraints: Sequence[str]
) -> dict[str, list[Build]]:
    """For each GPU framework among the releases: its own build, and the last of every other minor release."""
    found = {}
    for release in releases.values():
        framework = framework_of(release.project)
        entries = table("frameworks")["frameworks"][framework].get("builds", ()) if framework else ()
        products = {entry.get("package", framework): entry for entry in reversed(entries)}
        if framework and release.project in products:
            pins_cudnn = any(name.startswith("nvidia-cudnn") for name in required_names(release))
            builds = [
                build
                for package in products
                for build in _offered(
                    framework, package, _versions_of(package, release, index, constraints), pins_cudnn
                )
            ]
            own = [it for it in builds if (it.package, it.version) == (release.project, release.version)]
            if own:
                found[framework] = [replace(it, distance=_distance(it, own[0], builds)) for it in builds]
    return found


def _versions_of(package: str, own: Release, index: PythonIndex, constraints: Sequence[str]) -> list[str]:
    limits = [it.specifier for it in map(parse_requirement, constraints) if canonicalize_name(it.name) == package]
    allowed = [version for version in index.versions(package) if all(version in limit for limit in limits)]
    last = {(_versions.parse(it)[:2], it.partition("+")[2]): it for it in reversed(allowed)}
    return sorted({*last.values(), *([own.version] if package == own.project else [])}, key=_versions.parse)


def _offered(framework: str, package: str, versions: Sequence[str], pins_cudnn: bool) -> Iterator[Build]:
    entries = [
        it for it in table("frameworks")["frameworks"][framework]["builds"] if it.get("package", framework) == package
    ]
    install, rows = parse_requirement(entries[0]["install"]), table("builds")[framework]["releases"]
    for version in versions:
        row = next((row for row in rows if is_in_span(version, row)), None)
        named = re.search(r"cuda(1[0-9])|\+cu(1[0-9])([0-9])", f"{package} {version}")
        if row is None or ("+" in version and not named):
            continue
        cuda = ".".join(filter(None, named.groups())) if named else next(iter(row["builds"]))
        cudnn = next((cudnn for its, cudnn in row["builds"].items() if _versions.agree(its, cuda)), None)
        yield Build(framework, package, version, cuda, cudnn, install.name, tuple(sorted(install.extras)), pins_cudnn)


def _distance(build: Build, own: Build, builds: Sequence[Build]) -> int:
    """The same version for another CUDA comes first. Of two that are equally far, the newer does."""
    order = sorted({_versions.parse(it.version) for it in builds})
    steps = order.index(_versions.parse(build.version)) - order.index(_versions.parse(own.version))
    return 0 if build == own else 1 + 2 * abs(steps) + (steps < 0)
