# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import ControllerAction, run_cache
from ..plugin_utils._settings import CONVERTERS, near_misses, normalise


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        values = {name: self._templar.template(variables[name]) for name in CONVERTERS if name in variables}
        for warning in near_misses(variables):
            self._display.warning(warning)
        return {"settings": {**normalise(values), "run": run_cache().run_id()}}
