# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._action import Action, Row


class ActionModule(Action):
    """Only so that the module gets the Python that the others do."""

    def act(self, arguments: Row) -> Row:
        return self.call("gpu_deepspeed", arguments)
