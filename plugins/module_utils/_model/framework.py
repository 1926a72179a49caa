"""A framework in a Python environment."""

from __future__ import annotations

from .trace import Trace
from .typed import TypedDict

CUDA, CPU, OTHER = "cuda", "cpu", "other"  # what a build is for; `other` is another maker's GPU


class BuiltWith(TypedDict):
    cuda: str | None  # None for a CPU build, and for one that cannot be read
    cudnn: str | None


class Requirement(TypedDict):
    name: str
    specifier: str
    optional: bool


class FrameworkTrace(Trace):
    after: dict[str, Trace]  # for each other framework, or call of its own, that changes it by coming first


class FrameworkFacts(FrameworkTrace):
    name: str
    version: str
    package: str
    origin: str  # pip or conda
    built_for: str | None  # CUDA, CPU or OTHER; None if its files do not tell
    built_with: BuiltWith
    architectures: list[str]  # the GPUs that it has code for, as nvcc names them: sm_80, compute_90
    unread: list[str]  # what its files should have told and did not: cuda, cudnn, libraries
    requires: list[Requirement]  # NVIDIA's wheels
    companions: dict[str, str]  # the versions of the packages that must change with it
