"""The way to a host's modules: through Ansible, or in this process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ...module_utils._errors import GpuFleetError

Result = dict[str, Any]  # a module's, as its RETURN describes it


class HostLost(GpuFleetError):
    """The connection failed. The step may have been carried out, in whole or in part."""


class Connection(Protocol):
    """Its calls raise HostLost if the host cannot be reached."""

    host: str

    def call(self, module: str, options: Mapping[str, Any], *, check_mode: bool) -> Result: ...

    def send(self, file: Path, name: str) -> str:
        """Its path on the host, where it stays until the job ends."""

    def discard_sent(self, names: Sequence[str]) -> None:
        """Removes the files of these names that an earlier job had sent before it lost its connection."""

    def reboot(self) -> None:
        """Returns when the host is up again."""

    def say(self, text: str) -> None:
        """A line of progress."""
