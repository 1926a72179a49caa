"""An entry of the option `repairs` of gpu_repair: what to do for one Python of an environment."""

from __future__ import annotations

from .typed import TypedDict


class WheelEntry(TypedDict):
    requirement: str
    path: str | None  # of its copy on the host, which check mode does without
    sha256: str | None


class RepairEntry(TypedDict):
    path: str
    site: str | None
    wheels: list[WheelEntry]
    remove: list[str]  # projects
    library_path: list[str]
    script: str | None  # the activation script that gets the library path
