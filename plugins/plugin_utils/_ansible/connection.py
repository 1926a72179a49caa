"""An action plugin's connection to its host, as the jobs use it."""

from __future__ import annotations

import contextlib
import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from .._jobs.connection import Result
from .._jobs.machine import HostLost
from .._run_cache import RunCache
from . import interpreter


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except AnsibleConnectionFailure as error:
        raise HostLost(" ".join(str(error).split())) from error


class AnsibleConnection:
    """Ansible gives plugins its ways to a host only as underscored methods of the action. They are all used here."""

    def __init__(self, action: Any, variables: dict[str, Any], cache: RunCache) -> None:
        self._action, self._variables, self._cache = action, variables, cache
        self.host: str = variables["inventory_hostname"]
        self.warnings: list[Any] = []
        self.discovered: dict[
            str, Any
        ] = {}  # the interpreter that Ansible found, which later tasks need not seek again

    def call(self, module: str, options: Mapping[str, Any], *, check_mode: bool) -> Result:
        key = f"python of {self.host}"
        python = self._cache.known(key)
        with _reaching():
            result = self._call_with(python, module, options, check_mode)
            if python is None and interpreter.may_be_too_old(result):
                python = self._cache.once(key, self._other_python)
                self.say(f"{self.host}: the module did not start, so it is tried with {python}")
                result = self._call_with(python, module, options, check_mode)
        self.warnings += [warning for warning in result.get("warnings", []) if warning not in self.warnings]
        self.discovered |= {name: it for name, it in result.get("ansible_facts", {}).items() if name != "gpufleet"}
        return result

    def _call_with(self, python: str | None, module: str, options: Mapping[str, Any], check_mode: bool) -> Result:
        variables = {**self._variables, "ansible_python_interpreter": python} if python else self._variables
        task = self._action._task
        asked, task.check_mode = task.check_mode, check_mode
        try:
            arguments = {name: value for name, value in options.items() if value is not None}
            return dict(self._action._execute_module(f"gpufleet.cuda.{module}", arguments, task_vars=variables))
        finally:
            task.check_mode = asked

    def _other_python(self) -> str:
        return interpreter.choose(self._action._low_level_execute_command(interpreter.PROBE)["stdout"])

    def send(self, file: Path, name: str) -> str:
        action = self._action
        if action._connection.transport in ("local", "ansible.builtin.local") and not action._is_become_unprivileged():
            return str(file)
        with _reaching():
            shell = action._connection._shell
            folder = shell.tmpdir or action._make_tmp_path()
            remote = str(action._transfer_file(str(file), shell.join_path(folder, name)))
            action._fixup_perms2([folder, remote], execute=False)
        return remote

    def discard_sent(self, names: Sequence[str]) -> None:
        folder = self._action._connection._shell.tmpdir
        if names and folder:
            parent = shlex.quote(posixpath.dirname(folder.rstrip("/")))
            paths = " ".join(f"./ansible-tmp-*/{shlex.quote(name)}" for name in names)
            with contextlib.suppress(AnsibleConnectionFailure):  # it only frees space
                self._action._low_level_execute_command(f"cd {parent} && rm -f {paths}", sudoable=False)

    def close(self) -> None:
        """Removes what was sent."""
        shell = self._action._connection._shell
        with contextlib.suppress(AnsibleConnectionFailure):  # the job's result must not be lost with the host
            self._action._remove_tmp_path(shell.tmpdir)
        shell.tmpdir = None

    def say(self, text: str) -> None:
        self._action.say(text)
