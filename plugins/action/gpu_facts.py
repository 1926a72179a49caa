# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._catalog.tables import table


class ActionModule(ActionBase):
    """Hands the module the frameworks' rules, since a module cannot carry data files."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {"rules": table("frameworks"), **self._task.args}
        try:
            return dict(self._execute_module("gpufleet.cuda.gpu_facts", module_args=arguments, task_vars=task_vars))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
