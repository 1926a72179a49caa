"""apt, as a Manager."""

from __future__ import annotations

import contextlib
from typing import Iterator, Mapping

from .._errors import GpuFleetError
from .._files import list_folder
from .._nvidia_names import is_driver_package
from .._packages.database import INSTALLED
from .._packages.manager import Manager
from .._packages.repository import Repository
from .._packages.session import Session
from . import sources
from .commands import Apt, sandbox
from .database import FOLDER, Dpkg
from .repository import edits_for

_PINS = "/etc/apt/preferences.d/gpufleet-cuda-packages"
_DRIVER_PINS = "/etc/apt/preferences.d/00-gpufleet-driver"  # of the records for a package, apt takes the first


class AptManager(Manager):
    name, settings_folder, records_interruptions = "apt", "/etc/apt", True
    database = Dpkg()

    def edits_for(self, repository: Repository) -> dict[str, bytes]:
        return edits_for(repository)

    @contextlib.contextmanager
    def session(self, lock_timeout: int, *, for_driver: bool = False) -> Iterator[Session]:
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
    def rehearsal(self, edits: Mapping[str, bytes]) -> Iterator[Session]:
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
