"""The collection's one exception."""

from __future__ import annotations


class GpuFleetError(Exception):
    """A failure that the user can act on. The message gives the cause and the next step."""
