"""Repairing one environment, and undoing that."""

from __future__ import annotations

import contextlib
import os
import shlex
from typing import IO, Any, Sequence

from .._as_owner import as_user, owner_of
from .._errors import GpuFleetError
from .._files import read_bytes, replace_bytes, replace_text, sha256_of
from .._in_use import users_of
from . import wheels
from .swap import Swap, exclusive, recorded


def recover(prefix: str, *, check_mode: bool) -> list[str]:
    """Undo what a run that was cut short had begun."""

    def work() -> list[str]:
        with exclusive(prefix):
            unfinished = [swap for swap in recorded(prefix) if not swap.is_done]
            for swap in () if check_mode else unfinished:
                swap.undo()
            return [f"undo an interrupted repair of {prefix}" for _ in unfinished]

    return list(as_user(owner_of(prefix), work)) if recorded(prefix) else []


def repair(item: dict[str, Any], run: str, when_busy: str, *, check_mode: bool) -> list[str]:
    """`item` is an entry of the module's `repairs`."""
    prefix = item["path"]
    if item["wheels"] or item["remove"]:
        _require_idle([f"{item['site']}/{name}" for name in ("nvidia", "onnxruntime")], when_busy)
    changes = [f"remove {name} from {prefix}" for name in item["remove"]]
    changes += [f"install {wheel['requirement']} in {prefix}" for wheel in item["wheels"]]
    changes += (
        [f"put {':'.join(item['library_path'])} on LD_LIBRARY_PATH in {item['script']}"] if item["script"] else []
    )
    if not check_mode:
        with contextlib.ExitStack() as stack:
            # Opened first, since the owner may not be able to reach the folder that they were sent to.
            files = [stack.enter_context(open(_checked(wheel), "rb")) for wheel in item["wheels"]]
            as_user(owner_of(prefix, item["site"] or prefix), lambda: _exchange(item, run, files))
    return changes


def _exchange(item: dict[str, Any], run: str, files: Sequence[IO[bytes]]) -> None:
    with exclusive(item["path"]):
        swap, earlier = Swap(item["path"], run), recorded(item["path"])
        if swap.is_done:
            raise GpuFleetError(f"This run has repaired {item['path']} once already. Repair it again in another run.")
        for old in earlier[:-1]:  # the last one stays, in case this one is taken back
            old.forget()
        try:
            for name in item["remove"]:
                wheels.remove(swap, item["site"], name)
            for file in files:
                wheels.install(swap, item["site"], file)
            if item["script"]:
                replace_bytes(swap.stage(item["script"]), read_bytes(item["script"]) + _export(item["library_path"]))
            swap.commit()
        except BaseException:
            swap.undo()
            raise


def _export(folders: Sequence[str]) -> bytes:
    value = shlex.quote(":".join(folders)) + '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    return os.fsencode(
        f"\n# Added by gpufleet.cuda, so that the libraries there are found.\nexport LD_LIBRARY_PATH={value}\n"
    )


def undo(prefix: str, run: str, when_busy: str, *, is_rollback: bool, check_mode: bool) -> list[str]:
    """A rollback leaves a mark, by which the next one knows not to go further back."""
    swap = Swap(prefix, run)
    if not swap.is_done:
        return []
    _require_idle([f"{prefix}/{name}" for name in swap.load().coming if ".so" in name], when_busy)

    def work() -> None:
        with exclusive(prefix):
            swap.require_unchanged()
            if not check_mode:
                if is_rollback:
                    replace_text(f"{swap.folder}.undone", "")
                swap.undo()

    as_user(owner_of(prefix, swap.folder), work)
    return [f"undo the repair of {prefix} by run {run}"]


def _checked(wheel: dict[str, Any]) -> str:
    if not wheel["path"] or sha256_of(wheel["path"]) != wheel["sha256"]:
        raise GpuFleetError(f"The copy of {wheel['requirement']} on the host does not have its SHA-256. Run again.")
    return str(wheel["path"])


def _require_idle(paths: Sequence[str], when_busy: str) -> None:
    for path, users in users_of([os.path.realpath(path) for path in paths]).items() if when_busy == "refuse" else ():
        raise GpuFleetError(
            f"{', '.join(users)} is using {path}, and could end up with parts of two versions, so nothing was changed "
            "there. Wait for that job, or set gpu_when_busy=proceed."
        )
