"""The driver's services. Nothing here makes systemd reload unless it says so: that takes GPUs from containers."""

from __future__ import annotations

import re
import time

from .._discovery.driver import SMI_TIMEOUT
from .._discovery.fabric import parse_fabric_states
from .._processes import run
from .commands import TIMEOUT, required

PERSISTENCE, FABRIC_MANAGER = "nvidia-persistenced", "nvidia-fabricmanager"
# They hold the module without being anyone's job. Each may need those after it.
PAUSED_FOR_A_RELOAD = (
    "nvidia-dcgm-exporter",
    "dcgm-exporter",
    "nvidia_gpu_exporter",
    "nvidia-dcgm",
    "dcgm",
    "nvidia-imex",
    "nvidia-powerd",
    FABRIC_MANAGER,
    PERSISTENCE,
)
DROP_IN = f"/etc/systemd/system/{PERSISTENCE}.service.d/gpufleet-driver.conf"
_FABRIC_SECONDS = 300


def property_of(unit: str, name: str) -> str:
    return run(["systemctl", "show", "--value", "--property", name, unit], TIMEOUT).stdout.strip()


def exists(unit: str) -> bool:
    return property_of(unit, "LoadState") == "loaded"


def is_active(unit: str) -> bool:
    return property_of(unit, "ActiveState") in ("active", "activating")


def is_off_at_boot(unit: str) -> bool:
    return run(["systemctl", "is-enabled", unit], TIMEOUT).stdout.strip() == "disabled"


def control(verb: str, unit: str) -> None:
    if verb == "start":  # its package may have tried before the module was there, until systemd gave up on it
        run(["systemctl", "reset-failed", unit], TIMEOUT)
    required("systemctl", "--no-reload", verb, unit, advice=f"See journalctl --unit {unit}.")


def persistence_drop_in(unit_file: str) -> bytes:
    """Ubuntu's unit turns persistence mode off, so that a running daemon does nothing. Other units need no drop-in."""
    found = re.search(r"(?m)^ExecStart=.*--no-persistence-mode.*", unit_file)
    command = found and found.group().replace("--no-persistence-mode", "--persistence-mode")
    return f"# Written by gpufleet.cuda.\n[Service]\nExecStart=\n{command}\n".encode() if command else b""


def is_persistence_off() -> bool:
    modes = run(["nvidia-smi", "--query-gpu=persistence_mode", "--format=csv,noheader"], SMI_TIMEOUT).stdout
    return "Disabled" in modes


def wait_for_fabric() -> None:
    """Whether it ended well is for the proof to say."""
    deadline = time.monotonic() + _FABRIC_SECONDS
    while time.monotonic() < deadline and is_active(FABRIC_MANAGER):
        states = parse_fabric_states(run(["nvidia-smi", "-q"], TIMEOUT).stdout)
        if not {"In Progress", "Not Started"} & set(states):
            return
        time.sleep(2)
