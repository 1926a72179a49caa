# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import ControllerAction, run_cache
from ..plugin_utils._settings import VARIABLES, parse_settings
from ..plugin_utils._slips import near_misses


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        for miss in near_misses(self.variables):
            self._display.warning(miss.warning)
        settings = parse_settings({name: self.variable(name) for name in VARIABLES if name in self.variables})
        return {"settings": {**settings.as_result(), "run": run_cache().run_id()}}
