"""CUDA toolkits, and what a build in an environment would compile with."""

from __future__ import annotations

from .typed import TypedDict


class ToolkitFiles(TypedDict):
    path: str
    nvcc: bool
    headers: list[str]  # the components whose headers it has


class Toolkit(ToolkitFiles):
    version: str
    default: bool


class ChosenToolkit(ToolkitFiles):
    version: str | None  # None if nothing is there
    chosen_by: str  # CUDA_HOME, CUDA_PATH, PATH or default


class Compilers(TypedDict):
    """The part of an environment's facts that is about compiling."""

    toolkit: ChosenToolkit | None  # None where nothing compiles
