"""A host that cannot write a shared store cannot say there what it uses. The controller carries that to one that can.

The links wait in its cache, since with --limit the two hosts may be in different runs.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_text
from ...module_utils._model.records import HostLink
from ...module_utils._store.hosts import link_from
from .._paths import controller_path
from .._run_cache import locked
from .connection import Result


class Readers:
    def __init__(self, cache_dir: str) -> None:
        self._cache_dir = cache_dir

    @property
    def _file(self) -> Path:
        return controller_path("gpu_cache_dir", self._cache_dir) / "readers.json"

    def waiting(self) -> list[HostLink]:
        """A damaged file counts as empty, since each host tells its link again in its next run."""
        with contextlib.suppress(
            OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError, GpuFleetError
        ):
            return [link_from(item) for item in json.loads(self._file.read_bytes())]
        return []

    def carry(self, call: Callable[[Mapping[str, Any]], Result], options: Mapping[str, Any]) -> Result:
        """Calls a module with the links that wait, and keeps the one that it returns."""
        sent = self.waiting()
        result = call({**options, "readers": [*(options.get("readers") or ()), *sent]} if sent else options)
        new, registered = result.get("link"), set(result.get("registered") or ())
        delivered = [link for link in sent if link["host"] in registered]
        if new or delivered:
            try:
                self._update(link_from(new) if new else None, delivered)
            except OSError as error:
                raise GpuFleetError(
                    f"The controller cannot note which generations the store's read-only hosts use: {error}. "
                    "Give gpu_cache_dir a folder that it can write."
                ) from error
        return result

    def _update(self, new: HostLink | None, delivered: list[HostLink]) -> None:
        with locked(self._file.with_suffix(".lock")):
            links = {link["host"]: link for link in self.waiting() if link not in delivered}
            links.update({new["host"]: new} if new else {})
            replace_text(str(self._file), json.dumps(list(links.values())))
