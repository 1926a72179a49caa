"""The stacks' part of an uninstall. Each host takes itself off their list, and the last one removes them."""

from __future__ import annotations

import contextlib
import os
import shutil
from urllib.parse import unquote

from .._discovery.hung_mounts import find_hung_mounts, mount_reached
from .._errors import BusyError, GpuFleetError
from .._files import list_folder, remove_if_present
from .._in_use import first_use
from .._model.removal import Removal
from .._mounters import FOLDER, record_file
from .._store.purge import purge
from .._store.request import StoreRequest
from .._store.stacks import stacks_in

_MOST_NAMED = 3


def uninstall_stacks(root: str, host: str, when_busy: str, *, check_mode: bool) -> Removal:
    hung = mount_reached(root, find_hung_mounts())
    if hung:
        raise GpuFleetError(f"gpu_stacks_root is on {hung}, and that mount does not answer. See to its server.")
    stacks, hosts = stacks_in(root).values(), os.path.join(root, FOLDER)
    if not (stacks or os.path.isdir(hosts)):
        return Removal()
    if not os.access(root, os.W_OK):
        return Removal(notes=[f"The stacks in {root} stay, since this host cannot write there."])
    # Even if they stay for now, the last host to leave could not see this host's jobs.
    use = first_use([stack.prefix for stack in stacks]) if when_busy == "refuse" else None
    if use:
        raise BusyError(f"{use.path} is in use by {use.users}. Wait for the job to end, or set gpu_when_busy=proceed.")
    own = [record_file(root, name) for name in dict.fromkeys([host, os.uname().nodename])]
    removal = Removal([f"remove {path}" for path in own if os.path.lexists(path)])
    if not check_mode:
        for path in own:
            remove_if_present(path)
    others = [name for name in list_folder(hosts) if name.endswith(".json") and f"{hosts}/{name}" not in own]
    if others:
        removal.notes.append(f"The stacks in {root} stay until these hosts have uninstalled too: {_listed(others)}.")
        return removal
    for stack in stacks:
        outcome = purge(stack, StoreRequest(system_wide=False, when_busy=when_busy), check_mode=check_mode)
        removal.add(Removal(outcome.changes, outcome.notes))
    removal.changes += [f"remove {hosts}"] if os.path.isdir(hosts) else []
    if not check_mode:
        shutil.rmtree(hosts, ignore_errors=True)
        # Another host may be the last at the same moment, and waiting for a stack's lock makes its folder again.
        for folder in [*(stack.prefix for stack in stacks), root]:
            with contextlib.suppress(OSError):  # it may be a mount point, or hold the site's own files
                os.rmdir(folder)
    return removal


def _listed(files: list[str]) -> str:
    names = ", ".join(unquote(os.path.splitext(file)[0]) for file in files[:_MOST_NAMED])
    return names + (f" and {len(files) - _MOST_NAMED} more" if files[_MOST_NAMED:] else "")
