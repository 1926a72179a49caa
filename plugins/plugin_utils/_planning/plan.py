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
    source: str  # apt, tarball or wheel; for someone else's copy, its origin
    action: str
    why: str
    archive: dict[str, Any] | None = None  # the entry for cuda_archive
    package_set: dict[str, Any] | None = None  # or that for cuda_package; someone else's copy has neither
    path: str | None = None  # of someone else's copy, if it should be verified
    size: int | None = None  # of the download

    @property
    def is_ours(self) -> bool:
        return bool(self.archive or self.package_set)

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("component", "version", "cuda", "source", "action", "why")}


@dataclass
class Plan:
    request: str = ""  # as it was understood
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_result(self) -> dict[str, Any]:
        staying = [step for step in self.steps if step.action != REMOVE]
        leaving = [step for step in self.steps if step.action == REMOVE]
        return {
            "request": self.request,
            "plan": [step.row() for step in self.steps],
            "notes": self.notes,
            "archives": [step.archive for step in staying if step.archive],
            "package_sets": [step.package_set for step in staying if step.package_set],
            "removed_archives": [step.archive for step in leaving if step.archive],
            "removed_package_sets": [step.package_set for step in leaving if step.package_set],
            "needs_repository": any(step.package_set and step.action == INSTALL for step in self.steps),
            "libraries": [
                {"component": step.component, "version": step.version, "path": step.path}
                for step in self.steps
                if step.path
            ],
        }
