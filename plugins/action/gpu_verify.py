# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._ansible.job_action import JobAction
from ..plugin_utils._cached_facts import completed
from ..plugin_utils._jobs.calls import call_verify


class ActionModule(JobAction):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            wishes = {name: boolean(arguments.get(name) or False) for name in ("frameworks", "mnist")}
        except TypeError as error:
            raise GpuFleetError(f"The options frameworks and mnist take true or false. {error}") from error
        if self.facts:
            return call_verify(
                self.connection, self.upstream(), arguments | wishes, completed(self.facts), check_mode=self.check_mode
            )
        if any(wishes.values()):
            raise GpuFleetError("The options frameworks and mnist need the facts. Run gpufleet.cuda.gpu_facts first.")
        return self.call("gpu_verify", arguments)
