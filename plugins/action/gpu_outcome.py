# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._action import ControllerAction, Row
from ..plugin_utils._report.outcome import conclude


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[Row] = {
        "job": {"type": "str", "required": True},
        "steps": {"type": "list", "elements": "dict", "required": True},
    }

    def act(self, arguments: Row) -> Row:
        return {"outcome": conclude(arguments["job"], arguments["steps"], self.target)}
