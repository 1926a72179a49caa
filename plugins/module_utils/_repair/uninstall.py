"""Undoes all of an environment's repairs that can be undone, and leaves no record there."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from dataclasses import asdict
from typing import Iterator

from .._errors import GpuFleetError
from .._files import read_bytes, replace_bytes
from .._model.removal import Removal
from .activation import without_ours
from .repair import recover, require_idle
from .swap import FOLDER, Swap, exclusive, recorded
from .workers import as_owner

_SCRIPTS = ("bin/activate", "etc/conda/activate.d/*.sh", "etc/conda/deactivate.d/*.sh")


def uninstall_repairs(prefix: str, when_busy: str, *, check_mode: bool) -> Removal:
    if not os.path.isdir(f"{prefix}/{FOLDER}"):
        return Removal()
    require_idle([f"{prefix}/{name}" for swap in recorded(prefix) for name in swap.coming if ".so" in name], when_busy)
    removal = Removal(recover(prefix, check_mode=check_mode))
    removal.add(Removal(**as_owner(prefix, [prefix], lambda: asdict(_undo_all(prefix, check_mode)))))
    return removal


def _undo_all(prefix: str, check_mode: bool) -> Removal:
    with exclusive(prefix):
        swaps = [swap for swap in recorded(prefix) if swap.is_done]
        undoable = _undoable(swaps)
        removal = Removal([f"undo the repair of {prefix} by run {swap.run}" for swap in reversed(undoable)])
        if len(undoable) < len(swaps):
            removal.notes.append(
                f"{prefix} has changed since run {swaps[-len(undoable) - 1].run} repaired it, so the packages of that "
                "repair stay as they are. Install other versions with pip, if you want them."
            )
        removal.changes.append(f"remove {prefix}/{FOLDER}")
        if not check_mode:
            for swap in reversed(undoable):
                swap.undo()
            _clean_scripts(prefix)
            for swap in swaps:
                swap.forget()
            with contextlib.suppress(FileNotFoundError):  # another host that shares the environment came first
                shutil.rmtree(f"{prefix}/{FOLDER}")
        return removal


def _undoable(swaps: list[Swap]) -> list[Swap]:
    """The latest ones, as far back as nobody has changed their files."""
    undoable: list[Swap] = []
    with contextlib.suppress(GpuFleetError):
        for swap in reversed(swaps):
            swap.require_undoable(undoable)
            undoable.insert(0, swap)
    return undoable


def _clean_scripts(prefix: str) -> None:
    """A repair that can no longer be undone may have put a folder of the store on LD_LIBRARY_PATH."""
    for script in _scripts_in(prefix):
        text = read_bytes(script)
        if text and not without_ours(text):
            os.unlink(script)
        elif without_ours(text) != text:
            mode = os.stat(script).st_mode & 0o777
            replace_bytes(script, without_ours(text), mode)
            os.chmod(script, mode)  # the umask may have closed it to a team


def _scripts_in(prefix: str) -> Iterator[str]:
    for pattern in _SCRIPTS:
        yield from glob.glob(f"{glob.escape(prefix)}/{pattern}")
