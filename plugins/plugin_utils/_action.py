"""The base of the action plugins that run on the controller alone."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils._errors import GpuFleetError
from ._run_cache import RunCache


def run_cache() -> RunCache:
    # Ansible makes this folder before it forks, and removes it when the run ends.
    return RunCache(Path(constants.DEFAULT_LOCAL_TMP) / "gpufleet")


class ControllerAction(ActionBase):
    ARGUMENTS: ClassVar[dict[str, Any]] = {}
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.ARGUMENTS)
        try:
            return {"changed": False, **self.act(arguments, task_vars or {})}
        except GpuFleetError as error:
            return {"failed": True, "msg": str(error)}

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError
