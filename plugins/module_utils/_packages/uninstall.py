"""Takes all our packages off a host, then their source, and last their record."""

from __future__ import annotations

import os

from .._files import draft_of, remove_if_present
from .._model.removal import Removal
from .._nvidia_names import goes_with_driver
from .converge import PURGED, PackageRequest, converge
from .ledger import PATH, Ledger, pinned
from .manager import Manager
from .toolkit import thaw_toolkit


def uninstall_packages(manager: Manager, when_busy: str, *, driver_leaves: bool, check_mode: bool) -> Removal:
    ledger = Ledger.load()
    outcome = converge(manager, PackageRequest(PURGED, when_busy=when_busy), check_mode=check_mode)
    removal = Removal(outcome.changes, outcome.notes)
    with manager.exclusive():
        driver = {name: its for name, its in manager.database.installed().items() if goes_with_driver(name)}
        dependent = manager.from_our_source(driver) if driver and not driver_leaves else []
        if dependent:
            removal.notes.append(
                f"NVIDIA's repository stays among {manager.name}'s, since the driver's {dependent[0]} came from it. "
                "To remove both, add gpu_driver_state=absent."
            )
        else:
            removal.add(manager.remove_source(check_mode=check_mode))
        if os.path.lexists(PATH):
            removal.changes.append(f"remove {PATH}")
            if not check_mode:
                manager.remove_leftovers({*ledger.before, *ledger.extras, *pinned(ledger.earlier_sets)})
                if ledger.froze_toolkit:
                    thaw_toolkit()
                remove_if_present(draft_of(PATH))
                os.unlink(PATH)
    return removal
