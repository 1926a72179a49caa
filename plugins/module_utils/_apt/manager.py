"""apt, as a Manager."""

from __future__ import annotations

import contextlib
import os
from typing import Collection, Iterator, Mapping

from .._errors import GpuFleetError
from .._files import list_folder
from .._model.removal import Removal
from .._nvidia_names import is_driver_package
from .._packages.database import INSTALLED
from .._packages.manager import Manager
from .._packages.repository import Repository
from .._packages.session import ManagerSession
from . import sources
from .commands import Apt, sandbox
from .database import CONFIG_FILES, FOLDER, Dpkg
from .repository import edits_for
from .uninstall import from_our_source, remove_source

_PINS = "/etc/apt/preferences.d/gpufleet-cuda-packages"
_DRIVER_PINS = "/etc/apt/preferences.d/00-gpufleet-driver"  # of the records for a package, apt takes the first
_DOWNLOADS = "/var/cache/apt/archives"


class AptManager(Manager):
    name, settings_folder, records_interruptions = "apt", "/etc/apt", True
    database = Dpkg()

    def edits_for(self, repository: Repository) -> dict[str, bytes]:
        return edits_for(repository)

    @contextlib.contextmanager
    def session(self, lock_timeout: int, *, for_driver: bool = False) -> Iterator[ManagerSession]:
        apt = Apt(lock_timeout)
        apt.update()
        unfinished = [name for name, item in self.database.packages().items() if item.state != INSTALLED]
        name = next(filter(is_driver_package, unfinished), None)
        if name and not for_driver:
            raise GpuFleetError(
                f"dpkg was interrupted while it worked on the driver's {name}, and gpufleet.cuda never touches the "
                "driver. Run dpkg --configure -a on the host when that suits its jobs."
            )
        if unfinished or list_folder(f"{FOLDER}/updates"):
            apt.finish_interrupted()
        yield apt

    @contextlib.contextmanager
    def rehearsal(self, edits: Mapping[str, bytes]) -> Iterator[ManagerSession]:
        others, lists = dict(edits), sources.files()
        for path in [path for path in edits if path.endswith((".list", ".sources"))]:
            lists[path] = others.pop(path).decode("utf-8", "surrogateescape")
        with sandbox(lists, others) as (apt, _):
            apt.update()
            yield apt

    def pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        """Above NVIDIA's own 600, and below the 1000 at which apt would downgrade what an admin upgraded by name."""
        pins = [f"Package: {name}\nPin: version {its}\nPin-Priority: 999\n" for name, its in sorted(versions.items())]
        return {_PINS: ("# Written by gpufleet.cuda.\n" + "\n".join(pins)).encode() if pins else b""}

    def driver_pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        """Every other version is ruled out, since NVIDIA's pinning packages give a whole branch 1000."""
        pins = [
            f"Package: {name}\nPin: version {version}\nPin-Priority: {priority}\n"
            for name, its in sorted(versions.items())
            for version, priority in ((its, 999), ("*", -1))
        ]
        return {_DRIVER_PINS: ("# Written by gpufleet.cuda.\n" + "\n".join(pins)).encode() if pins else b""}

    def from_our_source(self, versions: Mapping[str, str]) -> list[str]:
        return from_our_source(versions)

    def remove_source(self, *, check_mode: bool) -> Removal:
        return remove_source(check_mode=check_mode)

    def remove_leftovers(self, names: Collection[str]) -> None:
        removed = [name for name, it in Dpkg().recorded(names.__contains__).items() if it.state == CONFIG_FILES]
        if removed:
            Apt().purge(removed)
        for file in list_folder(_DOWNLOADS):
            if file.partition("_")[0] in names:
                os.unlink(f"{_DOWNLOADS}/{file}")
