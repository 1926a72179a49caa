# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.repository import repository_options


class ActionModule(FetchingAction):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        repository, start = arguments.pop("repository", None), time.monotonic()
        if self._task.check_mode and repository is not None:
            mirror = self.mirror()
            arguments["repository"] = repository_options(repository, self.facts["os"] if self.facts else None, mirror)
            arguments["mirror_access"] = mirror.access.to_option()
        result = self.call("cuda_package", arguments)
        if result.get("changed") and not self._task.check_mode:
            self.say(f"{self.target.host}: apt took {time.monotonic() - start:.1f} s")
        return result
