"""A framework in a Python environment."""

from __future__ import annotations

from .trace import Trace
from .typed import TypedDict


class BuiltWith(TypedDict):
    cuda: str | None  # None for a CPU build
    cudnn: str | None


class Requirement(TypedDict):
    name: str
    specifier: str
    optional: bool


class FrameworkTrace(Trace):
    after: dict[str, Trace]  # for each other framework that changes it by being imported first


class FrameworkFacts(FrameworkTrace):
    name: str
    version: str
    package: str
    built_with: BuiltWith
    requires: list[Requirement]  # NVIDIA's wheels
