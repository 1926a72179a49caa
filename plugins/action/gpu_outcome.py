# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._jobs.registered import conclude


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "job": {"type": "str", "required": True},
        "steps": {"type": "list", "elements": "dict", "required": True},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {
            "outcome": conclude(
                arguments["job"], arguments["steps"], self.target, check_mode=bool(self._task.check_mode)
            )
        }
