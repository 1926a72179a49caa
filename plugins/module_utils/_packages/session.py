"""What can be asked of a package manager that has its indexes, and how its complaints are passed on."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Callable, Mapping, NamedTuple, Optional, Sequence

from .._errors import GpuFleetError
from .._model.driver import OfferedPackage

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


class ManagerSession(ABC):
    """The manager with fresh indexes. A package that is wanted in its present version is installed again."""

    @abstractmethod
    def simulate(self, wanted: Wanted) -> list[Move]:
        """All that `install` would do."""

    @abstractmethod
    def offers(self, is_wanted: Callable[[str], bool]) -> list[OfferedPackage]:
        """Every version that the indexes have of these names."""

    @abstractmethod
    def prefer(self, versions: Mapping[str, str]) -> None:
        """From now on, a dependency on one of these is met with this version."""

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


def as_sentence(complaint: str) -> str:
    """A manager's own words on one line, without the credentials that a URL in them may hold."""
    return re.sub(r"://[^/\s]+@", "://", " ".join(complaint.split())).rstrip(".") + "."


def lock_is_held(manager: str, seconds: int, complaint: str) -> GpuFleetError:
    return GpuFleetError(
        f"Another program has held {manager}'s lock for {seconds} s: {complaint} Run again when it has finished."
    )
