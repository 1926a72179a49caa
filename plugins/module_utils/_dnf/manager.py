"""dnf 4, as a Manager."""

from __future__ import annotations

import glob
import os
from typing import ContextManager, Mapping, Sequence

from .._errors import GpuFleetError
from .._nvidia_names import is_cuda_library
from .._packages.manager import Manager
from .._packages.repository import Repository
from .._packages.session import Session
from .._processes import run
from . import versionlock
from .commands import on_the_host, sandbox
from .database import Rpm
from .entries import enabled_for_cuda
from .repository import edits_for

# pdsh has a package for each way of reaching a host.
_TOOLS = {"g++": ["gcc-c++"], "pdsh": ["pdsh", "pdsh-rcmd-ssh"]}
_DRAFTS = [f"{folder}/lib*;{'[0-9a-f]' * 8}" for folder in ("/usr/lib64", "/usr/local/cuda-*/targets/*/lib")]


class DnfManager(Manager):
    name, settings_folder, records_interruptions = "dnf", "/etc/dnf", False
    database = Rpm()

    def edits_for(self, repository: Repository) -> dict[str, bytes]:
        return edits_for(repository)

    def session(self, lock_timeout: int, *, for_driver: bool = False) -> ContextManager[Session]:
        return on_the_host(lock_timeout)

    def rehearsal(self, edits: Mapping[str, bytes]) -> ContextManager[Session]:
        return sandbox(edits, with_cache=True)

    def pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        return {versionlock.path(): versionlock.with_ours(versions)} if versions or versionlock.our_names() else {}

    def driver_pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        is_needed = versions or versionlock.our_names()
        return {versionlock.path(): versionlock.with_ours(versions, of_driver=True)} if is_needed else {}

    def tools(self, names: Sequence[str], *, will_pin: bool) -> list[str]:
        """Our own entry is off for `dnf upgrade`, so only someone else's makes the locks, and their plugin, matter."""
        tools = [package for name in names for package in _TOOLS.get(name, [name])]
        if not will_pin or versionlock.is_in_force() or not enabled_for_cuda():
            return tools
        if versionlock.is_installed():
            raise GpuFleetError(
                f"{versionlock.SETTINGS} turns version locks off, so dnf upgrade would replace these packages. "
                "Set enabled=1 there, or use gpu_source=tarball."
            )
        return [*tools, versionlock.PACKAGE]

    def tidy_after_interruption(self) -> None:
        """rpm unpacks to NAME;ID. What a killed one leaves there is in no package, and ldconfig links to it."""
        for path in (path for pattern in _DRAFTS for path in glob.glob(pattern)):
            if is_cuda_library(os.path.basename(path)):
                os.unlink(path)
        run(["ldconfig"], 600)
