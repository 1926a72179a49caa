"""The host's libraries as one environment has to consider them, so that each costs the same however many there are."""

from __future__ import annotations

import os
from collections import defaultdict

from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from .consumers import homes_of

_EXAMPLES = 6  # of other environments' copies of a component, which are only ever shown


class Copies:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._in_home: dict[str, list[int]] = {home: [] for it in facts["environments"] for home in homes_of(it)}
        self._for_all: list[int] = []
        examples: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
        for index, library in enumerate(facts["libraries"]):
            if library["origin"] not in ("pip", "conda") or library["on_loader_path"]:
                self._for_all.append(index)
                continue
            examples[library["component"], library["origin"], "/pkgs/" in library["path"]].append(index)
            folder = library["path"]
            while folder != os.path.dirname(folder):
                folder = os.path.dirname(folder)
                if folder in self._in_home:
                    self._in_home[folder].append(index)
        self._for_all += [index for indexes in examples.values() for index in indexes[:_EXAMPLES]]

    def seen_from(self, environment: EnvironmentFacts) -> Facts:
        """The same facts, without most of the copies that belong to other environments."""
        own = (index for home in homes_of(environment) for index in self._in_home[home])
        libraries = self._facts["libraries"]
        return {**self._facts, "libraries": [libraries[index] for index in sorted({*self._for_all, *own})]}
