"""The record of the driver that we manage. docs/rollback.md describes the file."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from .._files import replace_bytes
from .._records import reading_record

if TYPE_CHECKING:
    from .._model.driver import DriverSet

PATH = "/var/lib/gpufleet/driver.json"
FORMAT = 1


@dataclass
class DriverLedger:
    current: DriverSet | None = None
    earlier: DriverSet | None = None  # before the last run
    moved: dict[str, str | None] = field(default_factory=dict)  # what that run changed, with the versions before it
    last_run: str | None = None
    undone_run: str | None = None
    is_unfinished: bool = False  # the package manager has begun, and no module has been seen built
    added: list[str] = field(default_factory=list)  # every package that came with the driver
    enabled: list[str] = field(default_factory=list)  # the services that we turned on
    paused: list[str] = field(default_factory=list)  # those that a reload has stopped, and must start again
    edited: dict[str, str] = field(default_factory=dict)  # the engines' files, with the SHA-256 that we left

    @classmethod
    def load(cls) -> DriverLedger:
        if not os.path.lexists(PATH):
            return cls()
        with reading_record(PATH, FORMAT, "") as data:
            record = cls(**{key: value for key, value in data.items() if key != "format"})
            for driver in filter(None, (record.current, record.earlier)):
                named_versions(driver)
        return record

    def save(self) -> None:
        os.makedirs(os.path.dirname(PATH), exist_ok=True)
        replace_bytes(PATH, (json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n").encode(), 0o644)


def named_versions(driver: DriverSet | None, *, pinned: bool = True) -> dict[str, str]:
    return {it["name"]: it["version"] for it in (driver["packages"] if driver else []) if it["pinned"] == pinned}
