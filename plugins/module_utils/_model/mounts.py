"""The folder of the stacks, and the hosts that mount it."""

from __future__ import annotations

from .facts import Os
from .typed import TypedDict


class Mounter(TypedDict):
    """As much of a host as a stack's plan must suit."""

    name: str
    os: Os
    driver: str | None
    capabilities: list[str]


class Mount(TypedDict):
    """The folder as one host sees it."""

    root: str  # its real path
    id: str | None  # the same wherever it is mounted; None until a host that can write there has marked it
    local_to: str | None  # the running kernel's id, if the folder is on a writable disk of this machine
    exists: bool
    writable: bool
    host: Mounter
    recorded: list[Mounter]  # only where it is asked for, since a thousand hosts need not read a thousand files each
