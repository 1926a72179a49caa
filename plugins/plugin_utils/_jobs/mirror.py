"""Fills a folder on the controller for hosts with no internet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.facts import Os
from .._catalog.mirror_folder import Folder, bare_host
from .._paths import controller_path
from .._planning.lock import LockFile
from .._planning.planner import make_plan
from .._settings import Settings
from .upstream import Upstream


def fill_mirror(settings: Settings, upstream: Upstream, *, check_mode: bool) -> list[str]:
    """Returns the files that are new."""
    path = controller_path("gpu_mirror_dir", settings.mirror_dir)
    folder = Folder(path, upstream.mirror, upstream.downloads, upstream.cache, check_mode=check_mode)
    for described, builds in _wanted(settings, upstream):
        folder.add(described, builds)
    return list(dict.fromkeys(folder.written))


def _wanted(settings: Settings, upstream: Upstream) -> Iterator[tuple[Os, Sequence[Mapping[str, Any]]]]:
    locked = LockFile(settings.lock_file, upstream.cache).targets() if settings.lock_file else {}
    yield from ((entry["os"], entry["builds"]) for entry in locked.values())
    if not locked and not (settings.mirror_targets and (settings.components or settings.frameworks)):
        raise GpuFleetError(
            "A mirror needs a gpu_lock_file that exists, or a request with gpu_mirror_targets, "
            "as in -e gpu_components=cudnn==9.3 -e gpu_cuda=12 -e gpu_mirror_targets=debian-10,ubuntu-20.04."
        )
    for facts in map(bare_host, [] if locked else settings.mirror_targets):
        plan = make_plan(replace(settings, state="present"), facts, upstream.catalog(facts)).as_result()
        yield facts["os"], [*plan["archives"], *plan["package_sets"]]
