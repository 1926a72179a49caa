"""The command `gpufleet`: run from the checkout, built as users get it, and held against an audit."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.environments import environments_in
from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.shell import login_shell
from ansible_collections.gpufleet.cuda.plugins.module_utils._steps import observe  # noqa: F401 - a jail imports nothing
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli import session
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.commands import Commands
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.screen import Screen
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.subjects import subject_named
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.local import LocalConnection

from .cache import CHECKOUT, run, tool


class User:
    """Someone with a home of their own, whose pip sees only the folder `wheels`."""

    def __init__(self, home, program=(sys.executable, "-m", "gpufleet")):
        self.home, self.program, self.wheels = Path(home), program, Path(home, "wheels")
        self.wheels.mkdir(parents=True, exist_ok=True)
        self.variables = {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin",
            "XDG_STATE_HOME": f"{home}/state",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.wheels),
            **({"PYTHONPATH": str(CHECKOUT / "src")} if "-m" in program else {}),
        }

    def run(self, *words, typed="", **variables):
        command = [*map(str, self.program), *map(str, words)]
        options = {"capture_output": True, "text": True, "timeout": 900, "cwd": self.home}
        finished = subprocess.run(command, input=typed, env={**self.variables, **variables}, check=False, **options)
        assert "Traceback" not in finished.stderr, finished.stderr
        return finished

    def host(self, *words, **variables):
        """This machine's entry in the report."""
        (entry,) = json.loads(self.run(*words, "--json", **variables).stdout)["hosts"].values()
        return entry


def build(folder):
    """The wheel and the one file, as `make package` builds them."""
    run(tool("uv"), "build", "--quiet", "--out-dir", folder, CHECKOUT)
    (wheel,) = folder.glob("*.whl")
    run(sys.executable, "-m", "tools.pyz", wheel, folder / "gpufleet.pyz", cwd=CHECKOUT)
    return wheel, folder / "gpufleet.pyz"


def require_same_findings(jail, facts, findings, given, user):
    """`doctor` on what an audit has seen must find the same, for a user whose shell is as the audit took it to be.

    `given` has the variables that the audit was given for an environment.
    """

    def subjects():
        login = login_shell()

        def variables(path):
            scripts = [script for it in environments_in(path)[:1] for script in it.activation_scripts()]
            shell = login.after(scripts, VIRTUAL_ENV=path, CONDA_PREFIX=path) if scripts else login
            own = shell.replaced_by(given[path]) if given.get(path) is not None else shell
            return {**own.variables, **({"VIRTUAL_ENV": path} if scripts else {})}

        return [subject_named(path, variables(path)) for path in paths]

    def inside(function):
        return lambda *arguments, **options: jail.call(function, *arguments, user=user, **options)

    paths = list(dict.fromkeys(it["path"] for it in [*facts["environments"], *facts["binaries"]]))
    connection = mock.patch.object(LocalConnection, "call", inside(LocalConnection.call))
    with connection, mock.patch.object(session, "variables_for", inside(session.variables_for)):  # noqa: SIM117 - for 3.7
        with session.Session() as its:
            outcome = Commands(its, Screen(io.StringIO())).doctor(inside(subjects)())
    # Doctor looks only where it is told to. To it every environment is a named one, where a CPU build is a warning.
    elsewhere = {it["path"] for it in facts["uninspected"]} | {"the search for environments"}
    found_only = {it["path"] for it in facts["environments"] if not it["named"]}

    def essence(entries):
        return sorted(
            (it["key"], it["severity"], it["message"], json.dumps(it["fix_steps"]))
            for it in entries
            if not (it["id"] == "not-inspected" and it["subject"] in elsewhere)
            if not (it["id"] == "cpu-build" and it["subject"] in found_only)
        )

    assert essence(outcome.result["findings"]) == essence(map(vars, findings))
