"""What the store holds, as data. docs/store.md describes the format, which every later release must open."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from .._model.build import Build
from .._records import reading_record

FORMAT = 1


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
    changed_at: float | None = None  # when the run in `undo` or `undone` made its change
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
        data = {key: value for key, value in asdict(self).items() if value or key != "changed_at"}
        return json.dumps({"format": FORMAT, **data}, indent=1) + "\n"

    @classmethod
    def read(cls, path: str) -> State:
        with reading_record(path, FORMAT, "Or choose another gpu_prefix.") as data:
            state = cls._from_data(data)
            for generation in state.generations:
                state.contents(generation)
        return state

    @classmethod
    def _from_data(cls, data: dict[str, Any]) -> State:
        return cls(
            current=data["current"],
            next=data["next"],
            undo=Undo(**data["undo"]) if data["undo"] else None,
            undone=data.get("undone"),
            changed_at=data.get("changed_at") and float(data["changed_at"]),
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
