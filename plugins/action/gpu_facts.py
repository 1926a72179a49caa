# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._action import Action, Row
from ..plugin_utils._catalog.tables import table


class ActionModule(Action):
    """Hands the module the frameworks' rules, since a module cannot carry data files."""

    def act(self, arguments: Row) -> Row:
        return self.call("gpu_facts", {"rules": table("frameworks"), **arguments})
