# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ..module_utils._errors import GpuFleetError
from ..module_utils._model.facts import Os
from ..plugin_utils._ansible.action import run_cache
from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.mirror import Mirror
from ..plugin_utils._catalog.mirror_folder import Folder, bare_host
from ..plugin_utils._catalog.sources import catalog_for
from ..plugin_utils._paths import controller_path
from ..plugin_utils._planning.lock import LockFile
from ..plugin_utils._planning.planner import make_plan
from ..plugin_utils._settings import Settings


class ActionModule(FetchingAction):
    _requires_connection = False
    ARGUMENTS: ClassVar[dict[str, Any]] = {"settings": {"type": "dict", "required": True}}

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        settings, source = Settings.from_result(arguments["settings"]), self.mirror()
        path = controller_path("gpu_mirror_dir", settings.mirror_dir)
        folder = Folder(path, source, self.downloads(), run_cache(), check_mode=self._task.check_mode)
        for described, builds in _wanted(settings, source):
            folder.add(described, builds)
        written = list(dict.fromkeys(folder.written))
        self.say(f"{len(written)} new files for {path}. Serve that folder, and give its address as gpu_mirror_url.")
        return {"changed": bool(written), "changes": written, "diff": {"prepared": "\n".join(written)}}


def _wanted(settings: Settings, source: Mirror) -> Iterator[tuple[Os, Sequence[Mapping[str, Any]]]]:
    locked = LockFile(settings.lock_file, run_cache()).targets() if settings.lock_file else {}
    yield from ((entry["os"], entry["builds"]) for entry in locked.values())
    if not locked and not (settings.mirror_targets and (settings.components or settings.frameworks)):
        raise GpuFleetError(
            "A mirror needs a gpu_lock_file that exists, or a request with gpu_mirror_targets, "
            "as in -e gpu_components=cudnn==9.3 -e gpu_cuda=12 -e gpu_mirror_targets=debian-10,ubuntu-20.04."
        )
    for facts in map(bare_host, [] if locked else settings.mirror_targets):
        plan = make_plan(replace(settings, state="present"), facts, catalog_for(facts, source, run_cache())).as_result()
        yield facts["os"], [*plan["archives"], *plan["package_sets"]]
