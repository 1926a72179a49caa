"""The bases of the action plugins."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.plugins.action import ActionBase

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.facts import Facts
from .._diagnosis.commands import Target
from .._run_cache import RunCache
from . import interpreter


def run_cache() -> RunCache:
    # Ansible makes this folder before it forks, and removes it when the run ends.
    return RunCache(Path(constants.DEFAULT_LOCAL_TMP) / "gpufleet")


class Action(ActionBase):
    """With ARGUMENTS, the task's arguments are checked here. Otherwise the module on the host checks them."""

    ARGUMENTS: ClassVar[dict[str, Any] | None] = None
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        gc.disable()  # the worker ends with its task, and a collection would copy each page that it shares
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        arguments = self._task.args if self.ARGUMENTS is None else self.validate_argument_spec(self.ARGUMENTS)[1]
        try:
            return {"changed": False, **self.act(dict(arguments))}
        except GpuFleetError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def target(self) -> Target:
        return Target(self.variables["inventory_hostname"], self.variables.get("ansible_inventory_sources", []))

    @property
    def facts(self) -> Facts | None:
        """Those of gpu_facts, if it has run."""
        facts: Facts | None = self.variables.get("ansible_facts", {}).get("gpufleet")
        return facts

    def variable(self, name: str, default: Any = None) -> Any:
        return self._templar.template(self.variables.get(name, default))

    def say(self, text: str) -> None:
        self._display.display(text, stderr=True)  # the standard output may be a callback's JSON

    def call(self, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        key = f"python of {self.target.host}"
        python = run_cache().known(key)
        result = self._call_with(python, module, arguments)
        if python is None and interpreter.may_be_too_old(result):
            python = run_cache().once(key, self._other_python)
            self.say(f"{self.target.host}: the module did not start, so it is tried with {python}")
            return self._call_with(python, module, arguments)
        return result

    def _call_with(self, python: str | None, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        variables = {**self.variables, "ansible_python_interpreter": python} if python else self.variables
        return dict(self._execute_module(f"gpufleet.cuda.{module}", module_args=arguments, task_vars=variables))

    def _other_python(self) -> str:
        return interpreter.choose(self._low_level_execute_command(interpreter.PROBE)["stdout"])

    def send(self, file: Path, name: str) -> str:
        """Its path on the host, where it stays until the task ends."""
        if self._connection.transport in ("local", "ansible.builtin.local") and not self._is_become_unprivileged():
            return str(file)
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        remote = str(self._transfer_file(str(file), shell.join_path(folder, name)))
        self._fixup_perms2([folder, remote], execute=False)
        return remote


class ControllerAction(Action):
    ARGUMENTS: ClassVar[dict[str, Any] | None] = {}
    _requires_connection = False
