"""Values that all hosts of one run share. Ansible gives each task on each host its own process."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import secrets
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import TypeVar, cast

from ..module_utils._errors import GpuFleetError

T = TypeVar("T")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class RunCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """The first caller computes, and the others wait for its answer. A failure is an answer too."""
        file = self._folder / hashlib.sha256(key.encode()).hexdigest()
        with locked(file.with_suffix(".lock")):
            if not file.exists():
                try:
                    file.write_text(json.dumps({"value": compute()}))
                except GpuFleetError as error:
                    file.write_text(json.dumps({"error": str(error)}))
            answer = json.loads(file.read_text())
        if "error" in answer:
            raise GpuFleetError(answer["error"])
        return cast("T", answer["value"])

    def run_id(self) -> str:
        return self.once("run", lambda: f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}")
