# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time

from ..plugin_utils._action import Row
from ..plugin_utils._catalog.systems import repository_options
from ..plugin_utils._fetching_action import FetchingAction


class ActionModule(FetchingAction):
    def act(self, arguments: Row) -> Row:
        repository, start = arguments.pop("repository", None), time.monotonic()
        if self._task.check_mode and repository is not None:
            mirror = self.mirror()
            arguments["repository"] = repository_options(repository, self.facts, mirror)
            arguments["mirror_access"] = mirror.access.to_option()
        result = self.call("cuda_package", arguments)
        if result.get("changed") and not self._task.check_mode:
            self.say(f"{self.target.host}: apt took {time.monotonic() - start:.1f} s")
        return result
