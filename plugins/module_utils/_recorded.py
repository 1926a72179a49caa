"""Reads our own records for the facts. One that cannot be read is named, and costs nothing else."""

from __future__ import annotations

import contextlib
from dataclasses import asdict
from typing import Iterator, Sequence, cast

from ._apt.facts import describe_apt
from ._apt.ledger import Ledger
from ._errors import RecordError
from ._model.build import Build
from ._model.records import LastRuns, RecordedFacts, StoredBuild, StoreFacts, UnreadableRecord
from ._repair.records import describe_repairs
from ._store.state import State
from ._store.store import Store


class Records:
    def __init__(self, store: Store) -> None:
        self._store, self._state, self._ledger = store, State(), Ledger()
        self._unreadable: list[UnreadableRecord] = []
        with self._reading("store"):
            self._state = store.load()
        with self._reading("packages"):
            self._ledger = Ledger.load()
        self.generation = store.generation_folder(self._state.current) if self._state.current else None

    @property
    def has_compiler(self) -> bool:
        return any(build.component == "nvcc" for _, build in self._state.contents(self._state.active))

    def builds_by_folder(self) -> dict[str, Sequence[Build]]:
        return {
            f"{self._store.generation_folder(item.number)}/lib64": [build for _, build in self._state.contents(item)]
            for item in self._state.generations
        }

    def repairs_of(self, environment: str) -> LastRuns:
        return describe_repairs(environment)

    def describe(self) -> RecordedFacts:
        return {
            "apt": describe_apt(self._ledger),
            "store": self._describe_store(),
            "unreadable_records": self._unreadable,
        }

    def _describe_store(self) -> StoreFacts:
        state = self._state
        return {
            "prefix": self._store.prefix,
            "generation": self.generation,
            "system_wide": bool(state.active and state.active.system_wide),
            "last_run": state.undo.run if state.undo else None,
            "undone_run": state.undone,
            "builds": [
                cast("StoredBuild", {**asdict(build), "dev": it.dev, "static": it.static, "toolkit": it.toolkit})
                for it, build in state.contents(state.active)
            ],
        }

    @contextlib.contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except RecordError as error:
            self._unreadable.append({"part": part, "file": error.path, "message": str(error)})
