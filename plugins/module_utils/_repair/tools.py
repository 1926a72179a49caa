"""Runs uv, Poetry, pixi or conda for an environment. They run a project's code, so they get its owner's rights."""

from __future__ import annotations

import contextlib
import glob
import os
import pwd
import shlex
import stat
from pathlib import Path
from typing import Any, Callable, Sequence

from .._discovery.distributions import Site
from .._discovery.environments import environments_in
from .._discovery.projects import bins_of, programs_named
from .._discovery.shell import login_shell
from .._errors import GpuFleetError
from .._model.changes import REPAIRS_FOLDER, ToolCommand
from .._secrets import without_secrets
from .._system.files import is_within, list_folder
from .._system.processes import PLAIN_ENVIRONMENT, proxy_variables, run
from .._system.trust import TrustSurvey
from .._system.users import as_user

_SECONDS = 2 * 3600  # for one command, which may fetch many gigabytes
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_SETTINGS = ("uv.toml", "pyproject.toml")
# With these a tool would not update its lock, or would change another environment.
_MISLEADING = ("UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC", "PIXI_FROZEN", "PIXI_LOCKED", "PIXI_NO_INSTALL", "VIRTUAL_ENV")
# A tool has a session of its own, and would go on after we are killed. So it is ended once nobody reads its stdout.
_WHILE_WE_LIVE = """
(trap '' PIPE; while echo; do sleep 0.2 >/dev/null; done; kill -9 0) 2>/dev/null &
"$@" >&2
status=$?
kill $!
exit $status
"""


class Tools:
    def __init__(self, prefix: str, files: Sequence[str]) -> None:
        """`files` are those of the environment's project, with its main file first."""
        self._prefix, self._files = prefix, files
        paths = [prefix, *files, *map(os.path.dirname, files)]
        owners = {os.stat(path).st_uid for path in paths if os.path.exists(path)} - {0}
        if os.geteuid() == 0 and len(owners) > 1:
            raise GpuFleetError(
                f"{prefix} and its project belong to several users, so root does not run its manager as one of them. "
                "Nothing was changed. Have one of them run gpufleet fix."
            )
        self._uid = os.geteuid() or next(iter(owners), 0)
        self._variables = _variables_for(self._uid)

    def as_owner(self, work: Callable[[], Any]) -> Any:
        exposed = self._survey().exposed if self._uid == 0 else None
        if exposed:
            raise GpuFleetError(
                f"Users other than root can change {exposed}, so root does not run the manager of {self._prefix}. "
                "Nothing was changed. Have one of them run gpufleet fix, or close that path to them."
            )

        def keeping_the_team_in() -> Any:
            os.umask(0o002 if os.stat(self._prefix).st_mode & stat.S_IWGRP else 0o022)
            return work()

        return as_user(self._uid, keeping_the_team_in)

    def _survey(self) -> TrustSurvey:
        """A project's build runs its own files, so all of them count, and those of its editable installs."""
        folders = [os.path.dirname(path) for path in self._files]
        sites = [site for it in environments_in(self._prefix) for site in it.own_sites] if folders else []
        folders += filter(None, (it.source() for site in sites for it in Site(site).distributions))
        # uv looks for its settings and its workspace in the folders above.
        above = [it / name for path in self._files[:1] for it in Path(path).parents for name in _SETTINGS]
        trees = [f"{folder}/{name}" for folder in folders for name in list_folder(folder)]
        trees = [path for path in trees if not is_within(self._prefix, path)]
        trees += [f"{self._prefix}/{name}" for name in ("bin", "lib", "conda-meta", REPAIRS_FOLDER)]
        # A name that is not there counts as exposed if another user can make it.
        absent = [f"{folder}/{REPAIRS_FOLDER}-link" for folder in (self._prefix, *folders)]
        settings = [f"{self._prefix}/pyvenv.cfg", *filter(os.path.lexists, map(str, above))]
        return TrustSurvey([*self._files, *settings, *trees, *absent], trees)

    def program(self, name: str) -> str:
        """Call it as the owner, who may not reach all that root does."""
        found = list(programs_named(name, self._variables["PATH"].split(":")))
        usable = next((path for path in found if self._uid or not _exposed_part_of(path)), None)
        if usable:
            return usable
        if found:
            raise GpuFleetError(
                f"Users other than root can change {_exposed_part_of(found[0])}, so root does not run {name}. "
                "Nothing was changed. Install a copy that only root can change."
            )
        raise GpuFleetError(
            f"{self._prefix} needs {name}, which user {self._uid} cannot find or run, so nothing was changed. "
            "Install it, or put it on PATH."
        )

    def run(self, command: ToolCommand) -> None:
        name, *words = command["words"]
        folder = os.path.dirname(self._files[0]) if self._files else self._prefix
        watched = ["/bin/sh", "-c", _WHILE_WE_LIVE, name, self.program(name), *words]
        finished = run(watched, _SECONDS, {**self._variables, **command["env"]}, folder=folder)
        if finished.failure:
            said = without_secrets(" ".join(finished.stderr.split()))[-1200:].rstrip(".")
            raise GpuFleetError(
                f"{shlex.quote(name)} failed in {folder}: {said or finished.failure}. "
                "Nothing was changed. Remove that cause and run again."
            )


def _exposed_part_of(program: str) -> str | None:
    """Poetry and conda are scripts, whose code lies in the environment beside them."""
    home = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    with open(program, "rb") as file:
        code = glob.glob(f"{glob.escape(home)}/lib/python3*") if file.read(2) == b"#!" else []
    return TrustSurvey([program], code).exposed


def _variables_for(uid: int) -> dict[str, str]:
    """A user's tool gets that user's own variables. Of root's, it gets only those that hold no secret."""
    searched = [*login_shell().entries("PATH"), PLAIN_ENVIRONMENT["PATH"]]
    if uid == os.geteuid():
        variables = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
        searched = [os.environ.get("PATH", ""), *searched, *bins_of(uid)]
    else:
        variables = {name: value for name, value in proxy_variables().items() if "@" not in value}
        variables.update((name, os.environ[name]) for name in _CERTIFICATES if name in os.environ)
        searched = [*bins_of(uid), *searched]
        with contextlib.suppress(KeyError):
            variables.update(HOME=pwd.getpwuid(uid).pw_dir, USER=pwd.getpwuid(uid).pw_name)
    return {**variables, "PATH": ":".join(filter(None, searched)), "LC_ALL": "C.UTF-8", "NO_COLOR": "1"}
