"""What the module gpu_uninstall does."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from .._deepspeed_env import take_back
from .._driver import record as driver_record
from .._errors import GpuFleetError
from .._files import draft_of, remove_if_present
from .._installers import require_manager
from .._managers import manager_of_this_host
from .._model.removal import Removal
from .._packages.uninstall import uninstall_packages
from .._repair.uninstall import uninstall_repairs
from .._runs import SYSTEM_JOURNAL, user_journal
from .uninstall_stacks import uninstall_stacks
from .wiring import WHEN_BUSY_OPTION, failure

ARGUMENT_SPEC = {
    "stacks_root": {"type": "path"},
    "host": {"type": "str", "default": ""},
    "environments": {"type": "list", "elements": "path", "default": []},
    "system_wide": {"type": "bool", "default": True},
    "when_busy": WHEN_BUSY_OPTION,
    "driver_leaves": {"type": "bool", "default": False},
}


def run(options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    removal, when_busy, system_wide = Removal(), options["when_busy"], options["system_wide"]
    ending: dict[str, Any] = {}
    try:
        for prefix in options["environments"]:
            removal.add(uninstall_repairs(prefix, when_busy, check_mode=check_mode))
        if options["stacks_root"]:
            removal.add(uninstall_stacks(options["stacks_root"], options["host"], when_busy, check_mode=check_mode))
        if system_wide or os.geteuid() != 0:
            removal.add(take_back(check_mode=check_mode))
        if system_wide and manager_of_this_host():
            leaves = options["driver_leaves"] and check_mode
            removal.add(uninstall_packages(require_manager(), when_busy, driver_leaves=leaves, check_mode=check_mode))
        if system_wide:
            removal.changes += _remove_record_of_no_driver(options["driver_leaves"], check_mode)
        # They go last: until then, they tell a later run where to look.
        for journal in [user_journal(), *([SYSTEM_JOURNAL] if system_wide else [])]:
            removal.changes += _remove_record(journal, check_mode)
    except GpuFleetError as error:
        ending = failure(error)
    except OSError as error:
        ending = failure(GpuFleetError(f"{error}. Mend that on the host and run again."))
    changes = [] if ending and check_mode else removal.changes
    diff = {"prepared": "\n".join(changes)}
    return {"changed": bool(changes), "changes": changes, "notes": removal.notes, "diff": diff, **ending}


def _remove_record_of_no_driver(driver_leaves: bool, check_mode: bool) -> list[str]:
    is_gone = (driver_leaves and check_mode) or driver_record.DriverLedger.load().current is None
    return _remove_record(driver_record.PATH, check_mode) if is_gone else []


def _remove_record(path: str, check_mode: bool) -> list[str]:
    changes = [f"remove {path}"] if os.path.lexists(path) else []
    if not check_mode:
        for file in (draft_of(path), path):
            remove_if_present(file)
        with contextlib.suppress(OSError):  # other records may still be there
            os.rmdir(os.path.dirname(path))
    return changes
