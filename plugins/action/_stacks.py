# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import contextlib
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._ansible.job_action import JobAction
from ..plugin_utils._jobs.stacks import STACKS_VARIABLES, parse_stacks_settings, survey_stacks, write_shared_stacks
from ..plugin_utils._slips import require_no_harmful_slip

_STEPS = {"survey": survey_stacks, "write": write_shared_stacks}


class ActionModule(JobAction):
    """What all hosts do before any of them runs the job `stacks`. It is private."""

    SENDS_CODE = True
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "required": True, "choices": [*_STEPS]},
        "in_our_playbook": {"type": "bool", "default": False},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        with contextlib.suppress(GpuFleetError, AnsibleError):
            command_line = self._task.get_variable_manager().extra_vars
            require_no_harmful_slip(command_line, self.variables, is_our_playbook=arguments["in_our_playbook"])
            job = self.job("stacks", self.settings())
            _STEPS[arguments["step"]](job, parse_stacks_settings(self.values(STACKS_VARIABLES)))
        return {"ansible_facts": self.connection.discovered}
