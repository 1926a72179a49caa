"""What a package manager must be able to do. converge.py decides what it is asked, and guards it."""

from __future__ import annotations

import contextlib
import fcntl
import os
from abc import ABC, abstractmethod
from typing import Collection, ContextManager, Iterator, Mapping, Sequence

from .._errors import GpuFleetError
from .._model.removal import Removal
from .database import Database
from .repository import Repository
from .session import ManagerSession


class Manager(ABC):
    name: str
    database: Database
    settings_folder: str
    records_interruptions: bool  # whether its database tells which packages a killed transaction left unfinished

    @abstractmethod
    def edits_for(self, repository: Repository) -> dict[str, bytes]:
        """The files that must change, in an order in which it works after each. An empty one is to go.

        Raises if the manager does not accept the repository.
        """

    @abstractmethod
    def session(self, lock_timeout: int, *, for_driver: bool = False) -> ContextManager[ManagerSession]:
        """On the host's own state."""

    @abstractmethod
    def rehearsal(self, edits: Mapping[str, bytes]) -> ContextManager[ManagerSession]:
        """As if these edits had been made. It leaves the host as it is."""

    @abstractmethod
    def pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        """The files that keep these versions, and no others of ours, through an upgrade of the host."""

    @abstractmethod
    def driver_pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        """The same for the driver's packages, whose pins come and go apart from the others."""

    @abstractmethod
    def from_our_source(self, versions: Mapping[str, str]) -> list[str]:
        """Those of these installed packages that came from the entry that we added."""

    @abstractmethod
    def remove_source(self, *, check_mode: bool) -> Removal:
        """Takes back what `edits_for` led to, and what the manager has kept of that entry since."""

    @abstractmethod
    def remove_leftovers(self, names: Collection[str]) -> None:
        """What the manager keeps of these packages, or of our pins, when they are gone."""

    def tools(self, names: Sequence[str], *, will_pin: bool) -> list[str]:
        """The distribution's packages for tools that have Debian's names, and any that the pins need."""
        return list(names)

    def tidy_after_interruption(self) -> None:  # noqa: B027 - a manager may do that by itself
        """Removes what a killed transaction left outside the database."""

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """One run of ours at a time. The folder itself is locked, so that no file is left."""
        if os.geteuid() != 0:
            raise GpuFleetError(
                f"{self.name} needs root. Use become, or set gpu_system_wide=false and a gpu_prefix of your own."
            )
        with contextlib.ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o022))
            try:
                descriptor = os.open(self.settings_folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            except OSError as error:
                raise GpuFleetError(f"{error}. Mend that on the host and run again.") from error
