# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import run_cache
from ..plugin_utils._ansible.job_action import JobAction


class ActionModule(JobAction):
    _requires_connection = False
    ARGUMENTS: ClassVar[dict[str, Any]] = {}

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"settings": {**self.settings().as_result(), "run": run_cache().run_id()}}
