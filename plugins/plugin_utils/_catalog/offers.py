"""What the sources of builds have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from ...module_utils._model.build import Build
from ...module_utils._model.records import PackageEntry
from .._knowledge.tables import Component
from .._specifier import Specifier


@dataclass(frozen=True)
class Platform:
    architecture: str
    glibc: str


@dataclass(frozen=True)
class Query:
    component: Component
    specifier: Specifier
    cuda: str
    platform: Platform
    preferred_cuda: str | None = None  # a release within `cuda` that should be tried first
    static: bool = False
    dev: bool = True
    ruled_out: Mapping[str, str] = field(default_factory=dict)  # sources that may not answer, with the reason

    def releases(self, labels: list[str]) -> list[str]:
        """The CUDA releases to try, best first. A version asked for by number may be of any in the same major."""
        scope = _versions.major(self.cuda) if self.specifier else self.cuda
        newest_first = sorted(labels, key=_versions.parse, reverse=True)
        return sorted(
            (label for label in newest_first if _versions.agree(label, scope)),
            key=lambda label: (not _versions.agree(label, self.cuda), not _versions.agree(label, self.preferred_cuda)),
        )


@dataclass(frozen=True)
class Offer:
    build: Build
    size: int | None = None
    packages: Sequence[PackageEntry] = ()  # from a package manager: all that it takes from NVIDIA's repository


class NoBuildError(GpuFleetError):
    """This source was read, and has no such build. Another may."""


class Source(Protocol):
    def find(self, query: Query) -> Offer:
        """The best build that answers the query, or NoBuildError with the reason."""


def nearest(versions: list[str], specifier: Specifier) -> str:
    """For a message: the few versions closest to what was asked for."""
    ordered = sorted(set(versions), key=_versions.parse)
    wanted = specifier.clauses[0].bound if specifier else (1 << 30,)
    below = [version for version in ordered if _versions.parse(version) < wanted]
    chosen = below[-2:] + ordered[len(below) : len(below) + 2]
    return f" (nearest: {', '.join(chosen)})" if chosen else ""
