"""An action plugin's connection to its host, as the jobs use it."""

from __future__ import annotations

import contextlib
import getpass
import json
import posixpath
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._errors import GpuFleetError
from .._jobs.connection import HostLost, Result
from .._run_cache import RunCache
from . import interpreter, sent_code

REBOOT_SECONDS = 1800  # a server with much memory tests it all first


class Way(NamedTuple):
    """How a host runs our modules. The default is Ansible's ordinary way."""

    python: str | None = None  # in the place of the one that Ansible has been told or has discovered
    sends_code: bool = False  # through the module _step, which is quicker and runs on any Python from 3.7


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except AnsibleConnectionFailure as error:
        raise HostLost(" ".join(str(error).split())) from error
    except AnsibleError as error:  # such as a missing password for sudo
        raise GpuFleetError(" ".join(str(error).split())) from error


def _may_not_have_started(result: Result) -> bool:
    """A step that fails by itself says whether the host was busy, or gives its checks."""
    return bool(result.get("failed")) and "busy" not in result and "checks" not in result


class AnsibleConnection:
    """Ansible gives plugins its ways to a host only as underscored methods of the action. They are all used here."""

    def __init__(self, action: Any, variables: dict[str, Any], cache: RunCache, *, sends_code: bool) -> None:
        self._always_sends_code = sends_code
        self._action, self._variables, self._cache = action, variables, cache
        self._task, self._plugin = action._task, action._connection
        self.host: str = variables["inventory_hostname"]
        self.warnings: list[Any] = []
        # The interpreter that Ansible found, which later tasks need not seek again.
        self.discovered: dict[str, Any] = {}

    def call(self, module: str, options: Mapping[str, Any], *, check_mode: bool) -> Result:
        given = {name: value for name, value in options.items() if value is not None}
        note = self._note_of_way()
        way = Way(*json.loads(note.read_text())) if note.exists() else Way(sends_code=self._always_sends_code)
        with _reaching():
            result = self._call_by(way, module, given, check_mode)
            working = self._find_way(module) if _may_not_have_started(result) else None
            if working and working != way:  # on the same way, the module did start, and must not run twice
                if working.python:
                    self.say(f"{self.host}: the Python that Ansible chose is not usable, so {working.python} is used")
                note.write_text(json.dumps(working))
                result = self._call_by(working, module, given, check_mode)
        self.warnings += [warning for warning in result.get("warnings", []) if warning not in self.warnings]
        return result

    def _note_of_way(self) -> Path:
        """The file by which the later tasks of a run are spared the search."""
        python = self._variables.get("ansible_python_interpreter")
        key = f"way of {self.host} {self._task.delegate_to} {self._become_user} {python} {self._always_sends_code}"
        return self._cache.folder(key) / "way"

    def _call_by(self, way: Way, module: str, options: dict[str, Any], check_mode: bool) -> Result:
        if way.sends_code:
            module, options = "_step", sent_code.to_run(module, options, self._cache)
        asked, self._task.check_mode = self._task.check_mode, check_mode
        try:
            return self._execute(f"gpufleet.cuda.{module}", options, way.python)
        finally:
            self._task.check_mode = asked

    def _find_way(self, module: str) -> Way | None:
        """By trial, since each core has its own oldest Python. It is None if Python is not what is wrong."""
        for python in self._pythons():
            if not self._execute("gpufleet.cuda._step", sent_code.to_import(module, self._cache), python).get("failed"):
                sends_code = self._always_sends_code or self._execute("ansible.builtin.ping", {}, python).get("failed")
                return Way(python, bool(sends_code))
        return None

    def _pythons(self) -> Iterator[str | None]:
        yield None
        command = interpreter.survey_command([sys.executable] if self._is_local else [])
        answer = self._action._low_level_execute_command(command)
        survey = interpreter.PythonSurvey(answer["stdout"])
        if answer["rc"] == 0 and not survey.new_enough:
            raise GpuFleetError(survey.what_to_install)
        yield from survey.new_enough

    def _execute(self, module: str, arguments: dict[str, Any], python: str | None) -> Result:
        variables, delegate = self._variables, self._task.delegate_to
        if python and delegate:
            its = {**variables["ansible_delegated_vars"][delegate], "ansible_python_interpreter": python}
            variables = {**variables, "ansible_delegated_vars": {delegate: its}}
        elif python:
            variables = {**variables, "ansible_python_interpreter": python}
        result = dict(self._action._execute_module(module, dict(arguments), task_vars=variables))
        self.discovered |= {name: it for name, it in result.get("ansible_facts", {}).items() if name != "gpufleet"}
        return result

    @property
    def _is_local(self) -> bool:
        return self._plugin.transport in ("local", "ansible.builtin.local")

    @property
    def _become_user(self) -> str | None:
        return (self._plugin.become.get_option("become_user") or "root") if self._plugin.become else None

    def send(self, file: Path, name: str) -> str:
        if self._is_local and (self._become_user in (None, "root") or self._become_user == getpass.getuser()):
            return str(file)
        with _reaching():
            folder = self._plugin._shell.tmpdir or self._action._make_tmp_path()
            remote = posixpath.join(folder, name)
            self._plugin.put_file(str(file), remote)
            self._action._fixup_perms2([folder, remote], execute=False)
        return remote

    def discard_sent(self, names: Sequence[str]) -> None:
        folder = self._plugin._shell.tmpdir
        if names and folder:
            parent = shlex.quote(posixpath.dirname(folder.rstrip("/")))
            paths = " ".join(f"./ansible-tmp-*/{shlex.quote(name)}" for name in names)
            with contextlib.suppress(AnsibleConnectionFailure):  # it only frees space
                self._action._low_level_execute_command(f"cd {parent} && rm -f {paths}", sudoable=False)

    def reboot(self) -> None:
        """By Ansible's own action, which refuses to reboot the controller."""
        self.close()  # what was sent may not outlive the reboot
        task, ours = self._task.copy(), self._action
        task.args = {"reboot_timeout": REBOOT_SECONDS, "msg": "gpufleet.cuda: loading the NVIDIA driver"}
        shared = ours._shared_loader_obj
        theirs = shared.action_loader.get(
            "ansible.builtin.reboot", task, self._plugin, ours._play_context, ours._loader, ours._templar, shared
        )
        with _reaching():
            result = theirs.run(task_vars=self._variables)
        if result.get("failed"):
            raise (HostLost if result.get("rebooted") else GpuFleetError)(f"The reboot failed: {result.get('msg')}")

    def close(self) -> None:
        """Removes what was sent."""
        with contextlib.suppress(AnsibleConnectionFailure):  # the job's result must not be lost with the host
            self._action.cleanup()
        self._plugin._shell.tmpdir = None

    def say(self, text: str) -> None:
        self._action.say(text)
