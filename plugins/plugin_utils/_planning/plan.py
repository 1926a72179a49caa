"""A plan: what a host should get, keep or lose, and why."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

INSTALL, KEEP, REMOVE = "install", "keep", "remove"


@dataclass(frozen=True)
class Step:
    component: str
    version: str
    cuda: str | None
    source: str  # tarball or wheel; for someone else's copy, its origin
    action: str
    why: str
    archive: dict[str, Any] | None = None  # the entry for cuda_archive; None for someone else's copy
    path: str | None = None  # of someone else's copy, if it should be verified

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("component", "version", "cuda", "source", "action", "why")}


@dataclass
class Plan:
    request: str = ""  # as it was understood
    steps: list[Step] = field(default_factory=list)

    def as_result(self) -> dict[str, Any]:
        return {
            "request": self.request,
            "plan": [step.row() for step in self.steps],
            "archives": [step.archive for step in self.steps if step.archive],
            "libraries": [
                {"component": step.component, "version": step.version, "path": step.path}
                for step in self.steps
                if step.path
            ],
        }
