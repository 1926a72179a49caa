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
from typing import Any, TypeVar, cast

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
        file = self._file(key)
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

    def exclusive(self, key: str) -> contextlib.AbstractContextManager[None]:
        return locked(self._file(key).with_suffix(".turn"))

    def folder(self, key: str) -> Path:
        self._file(key).mkdir(parents=True, exist_ok=True)
        return self._file(key)

    def known(self, key: str) -> Any:
        """The answer if there is one already, else None."""
        return self.once(key, lambda: None) if self._file(key).exists() else None

    def _file(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()

    def run_id(self) -> str:
        return self.once("run", _new_run_id)


def _new_run_id() -> str:
    """Ids sort in the order of their runs."""
    now = datetime.now(timezone.utc)
    return f"{now:%Y%m%dT%H%M%SZ}-{now.microsecond // 10_000:02}{secrets.token_hex(2)}"
