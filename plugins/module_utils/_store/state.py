"""What the store holds, as data. docs/store.md describes the format, which every later release must open."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from .. import _versions
from .._errors import GpuFleetError
from .._families import FAMILIES

FORMAT = 1


@dataclass(frozen=True)
class Build:
    """One archive, unpacked. It comes from `url`, or from the `wheel` requirement that pip fetched."""

    component: str
    version: str
    cuda: str
    source: str
    url: str | None = None
    sha256: str | None = None
    wheel: str | None = None
    static: bool = False

    @property
    def id(self) -> str:
        # pip tells a wheel's hash only after the download, and an index never reuses a name and version.
        origin = "wheel" if self.wheel else (self.sha256 or "")[:12]
        static = "-static" if self.static else ""
        return f"{self.component}-{self.version}-cuda{_versions.major(self.cuda)}-{origin}{static}"

    @property
    def slot(self) -> tuple[str, str]:
        return slot_of(self.component, self.version)

    def __str__(self) -> str:
        return f"{self.component} {self.version} for CUDA {self.cuda}"


def slot_of(component: str, version: str) -> tuple[str, str]:
    """A generation holds one build for each slot. Library majors have their own sonames, so they can share it."""
    return component, _versions.major(version) if component in FAMILIES else ""


@dataclass(frozen=True)
class Member:
    """A build's place in a generation."""

    build: str
    dev: bool = True
    static: bool = False
    toolkit: str | None = None  # the host's toolkit that gets links to its headers and link names


@dataclass(frozen=True)
class Displaced:
    """Someone else's file, moved from `path` to `saved` (relative to the store) while `component` is installed."""

    component: str
    path: str
    saved: str


@dataclass(frozen=True)
class Generation:
    number: int
    run: str
    system_wide: bool
    members: tuple[Member, ...]  # of two builds of one component, the first gives the headers
    displaced: tuple[Displaced, ...] = ()


@dataclass(frozen=True)
class Undo:
    """The last run that changed the store, and the generation that was current before it."""

    run: str
    generation: int | None


@dataclass
class State:
    current: int | None = None
    next: int = 1
    undo: Undo | None = None
    undone: str | None = None  # the run that was last rolled back
    generations: list[Generation] = field(default_factory=list)
    builds: dict[str, Build] = field(default_factory=dict)
    # What may exist outside the store. An entry is saved before its path is made, and dropped after it is gone.
    outside: list[str] = field(default_factory=list)
    displaced: list[Displaced] = field(default_factory=list)

    def generation(self, number: int | None) -> Generation | None:
        return next((generation for generation in self.generations if generation.number == number), None)

    @property
    def active(self) -> Generation | None:
        return self.generation(self.current)

    def contents(self, generation: Generation | None) -> list[tuple[Member, Build]]:
        return [(member, self.builds[member.build]) for member in (generation.members if generation else ())]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str, path: str) -> State:
        try:
            data = json.loads(text)
            if data["format"] > FORMAT:
                raise GpuFleetError(
                    f"{path} has format {data['format']}, and this release of gpufleet.cuda knows formats up to "
                    f"{FORMAT}. The store was left untouched. Upgrade the collection."
                )
            state = cls._from_data(data)
            for generation in state.generations:
                state.contents(generation)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GpuFleetError(
                f"{path} is damaged ({type(error).__name__}: {error}). The store was left untouched. "
                "Restore the file from a backup, or choose another gpu_prefix."
            ) from error
        return state

    @classmethod
    def _from_data(cls, data: dict[str, Any]) -> State:
        return cls(
            current=data["current"],
            next=data["next"],
            undo=Undo(**data["undo"]) if data["undo"] else None,
            undone=data.get("undone"),
            generations=[
                Generation(
                    number=int(item["number"]),
                    run=item["run"],
                    system_wide=item["system_wide"],
                    members=tuple(Member(**member) for member in item["members"]),
                    displaced=tuple(Displaced(**displaced) for displaced in item["displaced"]),
                )
                for item in data["generations"]
            ],
            builds={name: Build(**build) for name, build in data["builds"].items()},
            outside=list(data["outside"]),
            displaced=[Displaced(**displaced) for displaced in data["displaced"]],
        )
