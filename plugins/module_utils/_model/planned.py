"""A library that a plan would bring or take away, as the loader's model is told of it."""

from __future__ import annotations

from .typed import TypedDict


class PlannedFile(TypedDict):
    component: str
    version: str
    folder: str
    sonames: list[str]  # none, if the component's major is to leave that folder
    in_cache: str | None  # first or last
