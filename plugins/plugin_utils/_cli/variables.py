"""The variables that a subject will run with. They are the caller's real ones, and not a login shell's."""

from __future__ import annotations

import os
import re

from ...module_utils._discovery.environments import Environment, environments_in
from ...module_utils._discovery.shell import ShellEnvironment
from .subjects import Subject, Variables, user_site

REPAIRS_FOLDERS = "_GPUFLEET_ADDED"  # set by the lines that a repair adds to an activation script


def variables_for(subject: Subject) -> dict[str, str]:
    variables = dict(subject.variables)
    environment = None if subject.is_program else next(iter(environments_in(subject.path)), None)
    if environment is None:
        return variables
    if subject.needs_activation:
        variables = _activated(environment, variables)
    # Outside a venv, what `pip install --user` has left comes before the environment's own packages.
    python = re.search(r"/(python3\.[0-9]+t?)/", environment.own_sites[0])
    is_open = environment.kind in ("conda", "standalone") or environment.inherited_sites
    site = user_site(python[1], variables) if python and is_open else None
    if site and site not in environment.sites:
        variables["PYTHONPATH"] = ":".join(filter(None, (variables.get("PYTHONPATH"), site)))
    return variables


def with_absolute_folders(variables: Variables, folder: str) -> dict[str, str]:
    """`LD_LIBRARY_PATH=./lib` means something only where the job starts, which a playbook cannot know."""
    lists = {name: variables[name].split(":") for name in ("LD_LIBRARY_PATH", "PYTHONPATH") if variables.get(name)}
    absolute = {
        name: ":".join(it if it[:1] in ("", "/", "$") else os.path.normpath(f"{folder}/{it}") for it in entries)
        for name, entries in lists.items()
    }
    return {**variables, **absolute}


def _activated(environment: Environment, variables: Variables) -> dict[str, str]:
    """Its scripts are read, and not run."""
    own = {"CONDA_PREFIX" if environment.kind == "conda" else "VIRTUAL_ENV": environment.path}
    own["PATH"] = f"{environment.path}/bin:{variables.get('PATH', os.defpath)}"
    if variables.get(REPAIRS_FOLDERS):  # deactivating takes off what a repair's lines had put on
        added, entries = variables[REPAIRS_FOLDERS].split(":"), variables.get("LD_LIBRARY_PATH", "").split(":")
        own["LD_LIBRARY_PATH"] = ":".join(entry for entry in entries if entry not in added)
    return ShellEnvironment(dict(variables)).after(environment.activation_scripts(), **own).variables
