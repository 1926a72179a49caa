# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._action import ControllerAction, run_cache
from ..plugin_utils._catalog.catalog import Catalog
from ..plugin_utils._catalog.pip import Pip
from ..plugin_utils._catalog.tarballs import Tarballs
from ..plugin_utils._catalog.wheels import Wheels
from ..plugin_utils._planning.planner import make_plan


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "settings": {"type": "dict", "required": True},
        "facts": {"type": "dict", "required": True},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        settings, cache = arguments["settings"], run_cache()
        mirror = self.mirror()
        catalog = Catalog({"tarball": Tarballs(mirror), "wheel": Wheels(Pip(cache).versions)})
        return make_plan(settings, arguments["facts"], catalog).as_result()
