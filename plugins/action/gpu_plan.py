# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._ansible.job_action import JobAction
from ..plugin_utils._cached_facts import completed
from ..plugin_utils._jobs.connection import HostLost
from ..plugin_utils._jobs.planning import plan_for
from ..plugin_utils._settings import Settings


class ActionModule(JobAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "settings": {"type": "dict", "required": True},
        "facts": {"type": "dict", "required": True},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        job = self.job("plan", Settings.from_result(arguments["settings"]))
        try:
            plan = plan_for(job, completed(arguments["facts"]))
        except HostLost:
            raise
        except GpuFleetError as error:
            return {
                "failed": True,
                "msg": str(error),
                "request": job.result["request"],
                "plan": job.result["plan"],
                "notes": job.result["notes"],
            }
        return {**plan.as_result(), "notes": job.result["notes"]}
