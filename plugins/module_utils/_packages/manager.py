"""What a package manager must be able to do. converge.py decides what it is asked, and guards it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from abc import ABC, abstractmethod
from typing import ContextManager, Iterator, Mapping, NamedTuple, Optional, Sequence

from .._errors import GpuFleetError
from .database import Database
from .repository import Repository

DEFAULT_LOCK_TIMEOUT = 600
LONGEST_RUN = 4 * 3600

# What must change: a version for each package, "" for any, and None for one that is to go.
Wanted = Mapping[str, Optional[str]]


class Move(NamedTuple):
    name: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.new is None:
            return f"remove {self.name} {self.old}"
        return f"install {self.name} {self.new}" + (f" in place of {self.old}" if self.old else "")


class Session(ABC):
    """The manager with fresh indexes. A package that is wanted in its present version is installed again."""

    @abstractmethod
    def simulate(self, wanted: Wanted) -> list[Move]:
        """All that `install` would do."""

    @abstractmethod
    def hashes(self, versions: Mapping[str, str]) -> dict[str, set[str]]:
        """The SHA-256 of each package, from every index that has it."""

    @abstractmethod
    def download(self, wanted: Wanted) -> None:
        """Fetches the packages and checks their signatures, so that `install` needs no network."""

    @abstractmethod
    def install(self, wanted: Wanted) -> None: ...

    @abstractmethod
    def mark_automatic(self, names: Sequence[str]) -> None:
        """Leaves these to the manager's autoremove."""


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
    def session(self, lock_timeout: int) -> ContextManager[Session]:
        """On the host's own state."""

    @abstractmethod
    def rehearsal(self, edits: Mapping[str, bytes]) -> ContextManager[Session]:
        """As if these edits had been made. It leaves the host as it is."""

    @abstractmethod
    def pins(self, versions: Mapping[str, str]) -> dict[str, bytes]:
        """The files that keep these versions, and no others of ours, through an upgrade of the host."""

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


def as_sentence(complaint: str) -> str:
    """A manager's own words on one line, without the credentials that a URL in them may hold."""
    return re.sub(r"://[^/\s]+@", "://", " ".join(complaint.split())).rstrip(".") + "."


def lock_is_held(manager: str, seconds: int, complaint: str) -> GpuFleetError:
    return GpuFleetError(
        f"Another program has held {manager}'s lock for {seconds} s: {complaint} Run again when it has finished."
    )
