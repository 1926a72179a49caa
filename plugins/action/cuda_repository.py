# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._action import Row
from ..plugin_utils._catalog.systems import repository_options
from ..plugin_utils._fetching_action import FetchingAction


class ActionModule(FetchingAction):
    """Works out the repository for the host's OS, and fetches its key."""

    def act(self, arguments: Row) -> Row:
        mirror = self.mirror()
        options = repository_options(arguments, self.facts, mirror)
        return self.call("cuda_repository", {**options, "mirror_access": mirror.access.to_option()})
