"""The collection's exception, and the few kinds of it that callers tell apart."""

from __future__ import annotations


class GpuFleetError(Exception):
    """A failure that the user can act on. The message gives the cause and the next step."""


class DamagedArchiveError(GpuFleetError):
    """The bytes are not a sound archive. A wrong checksum, if there is one, is the better explanation."""


class RecordError(GpuFleetError):
    """One of our own records is damaged, closed to this user, or of a later release."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path} {problem}")
        self.path = path


class BusyError(GpuFleetError):
    """A running process uses what would be replaced, so nothing was."""


class ReadOnlyError(GpuFleetError):
    """The store needs a change, and this host cannot write it. Another host may be about to make that change."""
