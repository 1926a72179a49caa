"""The record of the packages that we installed. docs/apt.md describes the file."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field

from .._errors import GpuFleetError
from .._files import replace_text
from .._model.build import slot_of
from .._model.records import PackageSet
from .._records import reading_record

PATH = "/var/lib/gpufleet/packages.json"
FORMAT = 1


@dataclass
class Ledger:
    sets: list[PackageSet] = field(default_factory=list)
    before: dict[str, str | None] = field(default_factory=dict)  # each pinned package's version when we first met it
    extras: list[str] = field(default_factory=list)  # dependencies that we added and did not pin
    last_run: str | None = None
    earlier_sets: list[PackageSet] = field(default_factory=list)  # as they were before that run
    undone_run: str | None = None
    is_unfinished: bool = False  # the manager has begun on these sets, and has not been seen to end well
    toolkit: str | None = None  # where /usr/local/cuda led before it began, until it has been pointed back there
    froze_toolkit: bool = False  # to point it back, its alternative was changed from automatic to manual

    @classmethod
    def load(cls) -> Ledger:
        if not os.path.lexists(PATH):
            return cls()
        with reading_record(PATH, FORMAT, "") as data:
            ledger = cls(**{key: value for key, value in data.items() if key != "format"})
            for sets in (ledger.sets, ledger.earlier_sets):
                pinned(sets)
        return ledger

    def save(self) -> None:
        os.makedirs(os.path.dirname(PATH), exist_ok=True)
        replace_text(PATH, json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")


def slot_of_set(item: PackageSet) -> tuple[str, ...]:
    """Each release of the toolkit has a folder and package names of its own, so they do not replace each other."""
    return (*slot_of(item["component"], item["version"]), item["cuda"] if "." in item["cuda"] else "")


def pinned(sets: list[PackageSet]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for package in (package for item in sets for package in item["packages"] if package["pinned"]):
        if versions.setdefault(package["name"], package["version"]) != package["version"]:
            raise GpuFleetError(
                f"One component needs {package['name']} {versions[package['name']]} and another needs "
                f"{package['version']}. Ask for versions of both that go together."
            )
    return versions
