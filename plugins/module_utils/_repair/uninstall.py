"""Rolls back all of an environment's repairs that allow it, and removes their records."""

from __future__ import annotations

import contextlib
import glob
import os
from dataclasses import asdict
from typing import Iterator

from .._errors import GpuFleetError
from .._model.changes import REPAIRS_FOLDER, Effect
from .._records.ownership import SET_ASIDE
from .._system.files import is_within, read_bytes, rewrite
from .activation import without_ours
from .records import remove_marks, repairs_in
from .repair import libraries_of, recover, require_idle, require_safe_for_root
from .rights import as_owner
from .swap import Swap, exclusive, recorded

_SCRIPTS = ("bin/activate", "etc/conda/activate.d/*.sh", "etc/conda/deactivate.d/*.sh")


def uninstall_repairs(prefix: str, when_busy: str, *, check_mode: bool) -> Effect:
    if not os.path.isdir(f"{prefix}/{REPAIRS_FOLDER}"):
        return Effect()
    replaces = libraries_of(recorded(prefix))
    require_idle(replaces, when_busy)
    effect = recover(prefix, check_mode=check_mode)
    effect.add(Effect(**as_owner(prefix, [prefix], lambda: asdict(_undo_all(prefix, check_mode)))))
    effect.replaces += replaces
    return effect


def _undo_all(prefix: str, check_mode: bool) -> Effect:
    with contextlib.nullcontext() if check_mode else exclusive(prefix):
        swaps = [swap for swap in recorded(prefix) if swap.is_done]
        for swap in swaps:
            require_safe_for_root(swap)
        undoable = _undoable(swaps)
        effect = Effect([f"undo the repair of {prefix} by run {swap.run}" for swap in reversed(undoable)])
        if len(undoable) < len(swaps):
            effect.notes.append(
                f"{prefix} has changed since run {swaps[-len(undoable) - 1].run} repaired it, so the packages of that "
                "repair stay as they are. Install other versions with pip, if you want them."
            )
        if os.path.isdir(f"{prefix}/{REPAIRS_FOLDER}/{SET_ASIDE}"):
            effect.notes.append(f"{prefix}/{REPAIRS_FOLDER}/{SET_ASIDE} stays, since it holds files that are not ours.")
        if repairs_in(prefix):
            effect.changes.append(f"remove {prefix}/{REPAIRS_FOLDER}")
        if not check_mode:
            for swap in reversed(undoable):
                swap.undo()
            _clean_scripts(prefix)
            for swap in swaps:
                swap.forget()
            remove_marks(prefix)
        return effect


def _undoable(swaps: list[Swap]) -> list[Swap]:
    """Returns the latest swaps, stopping at the first whose files someone has changed."""
    undoable: list[Swap] = []
    with contextlib.suppress(GpuFleetError):
        for swap in reversed(swaps):
            swap.require_undoable(undoable)
            undoable.insert(0, swap)
    return undoable


def _clean_scripts(prefix: str) -> None:
    """Removes our LD_LIBRARY_PATH block, which a repair that can no longer be rolled back may have left."""
    for script in _scripts_in(prefix):
        text = read_bytes(script)
        if text and not without_ours(text):
            os.unlink(script)
        elif without_ours(text) != text:
            rewrite(script, without_ours(text))


def _scripts_in(prefix: str) -> Iterator[str]:
    for pattern in _SCRIPTS:
        found = glob.glob(f"{glob.escape(prefix)}/{pattern}")
        yield from (path for path in found if is_within(os.path.realpath(path), os.path.realpath(prefix)))
