"""The collection's one exception."""

from __future__ import annotations


class GpuFleetError(Exception):
    """A failure that the user can act on. The message gives the cause and the next step."""


class DamagedArchiveError(GpuFleetError):
    """The bytes are not a sound archive. A wrong checksum, if there is one, is the better explanation."""
