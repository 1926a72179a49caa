"""The system's programs that a driver job runs."""

from __future__ import annotations

import os

from .._errors import GpuFleetError
from .._processes import run

TIMEOUT = 1800  # an initramfs, or Fabric Manager's start on a full board, takes minutes


def required(*command: str, advice: str = "") -> str:
    finished = run(command, TIMEOUT)
    if finished.failure:
        raise GpuFleetError(f"{' '.join(command)} {finished.failure.rstrip('.')}. {advice}".strip())
    return finished.stdout


def has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")
