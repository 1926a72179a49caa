# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._action import ControllerAction, Row, run_cache
from ..plugin_utils._settings import CONVERTERS, near_misses, normalise


class ActionModule(ControllerAction):
    def act(self, arguments: Row) -> Row:
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        values = {name: self.variable(name) for name in CONVERTERS}
        return {"settings": {**normalise(values), "run": run_cache().run_id()}}
