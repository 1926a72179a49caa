"""Repairing one environment, and undoing that."""

from __future__ import annotations

import contextlib
import os
from typing import IO, Mapping, Sequence

from .._discovery.distributions import Site
from .._discovery.environments import environments_in
from .._errors import BusyError, GpuFleetError
from .._files import replace_bytes, sha256_of
from .._in_use import first_use
from .._model.repair import RepairEntry, WheelEntry
from . import wheels
from .activation import scripts_with
from .records import mark_undone
from .swap import DISCARDED, FOLDER, Swap, exclusive, recorded
from .workers import as_owner


def recover(prefix: str, *, rolling_back: str | None = None, check_mode: bool) -> list[str]:
    """Undo what a run that was cut short had begun."""

    def work() -> list[str]:
        with exclusive(prefix):
            unfinished = [swap for swap in recorded(prefix) if not swap.is_done]
            for swap in [] if check_mode else unfinished:
                if swap.run == rolling_back:
                    mark_undone(swap)
                swap.undo()
            return [f"undo an interrupted repair of {prefix}" for _ in unfinished]

    return (
        list(as_owner(prefix, [prefix], work))
        if any(not swap.is_done for swap in recorded(prefix)) or os.path.lexists(f"{prefix}/{FOLDER}/{DISCARDED}")
        else []
    )


def repair(items: Sequence[RepairEntry], run: str, when_busy: str, *, check_mode: bool) -> list[str]:
    """`items` are of one environment, which may have packages for several Pythons."""
    prefix, changes = items[0]["path"], []
    for item in items:
        if item["wheels"] or item["remove"]:
            require_idle(_libraries_to_replace(item), when_busy)
        changes += [f"remove {name} from {prefix}" for name in item["remove"]]
        changes += [f"install {wheel['requirement']} in {prefix}" for wheel in item["wheels"]]
        if item["script"]:
            changes.append(f"put {':'.join(item['library_path'])} on LD_LIBRARY_PATH in {item['script']}")
    if Swap(prefix, run).is_done:
        raise GpuFleetError(f"This run has repaired {prefix} once already. Repair it again in another run.")
    with contextlib.ExitStack() as stack:
        # Opened first, since the owner may not be able to reach the folder that they were sent to.
        sent = [] if check_mode else [wheel for item in items for wheel in item["wheels"]]
        files = {wheel["sha256"]: stack.enter_context(open(_checked(wheel), "rb")) for wheel in sent}
        folders = [prefix, *(item["site"] for item in items if item["site"])]
        as_owner(prefix, folders, lambda: _require_writable(folders) if check_mode else _exchange(items, run, files))
    return changes


def _exchange(items: Sequence[RepairEntry], run: str, files: Mapping[str | None, IO[bytes]]) -> None:
    prefix = items[0]["path"]
    with exclusive(prefix):
        swap = Swap(prefix, run)
        for old in recorded(prefix)[:-1]:  # the last one stays, in case this one is taken back
            old.forget()
        try:
            for item in items:
                for name in item["remove"]:
                    wheels.remove(swap, str(item["site"]), name)
                for wheel in item["wheels"]:
                    wheels.install(swap, str(item["site"]), _python_of(item), files[wheel["sha256"]])
            for script in {item["script"] for item in items if item["script"]}:
                folders = [folder for item in items for folder in item["library_path"]]
                for path, content in scripts_with(script, folders).items():
                    replace_bytes(swap.stage(path), content)
            swap.commit()
        except BaseException:
            swap.undo()
            raise


def undo(prefix: str, run: str, when_busy: str, *, is_rollback: bool, check_mode: bool) -> list[str]:
    swap = Swap(prefix, run)
    if not swap.is_done:
        return []
    require_idle([f"{prefix}/{name}" for name in swap.load().coming if ".so" in name], when_busy)

    def work() -> None:
        with exclusive(prefix):
            swap.require_undoable()
            if not check_mode:
                if is_rollback:
                    mark_undone(swap)
                swap.undo()

    as_owner(prefix, [prefix, swap.folder], work)
    return [f"undo the repair of {prefix} by run {run}"]


def _libraries_to_replace(item: RepairEntry) -> list[str]:
    projects = {*item["remove"], *(wheel["requirement"].partition("==")[0] for wheel in item["wheels"])}
    packages = [it for it in Site(str(item["site"])).distributions if it.name in projects]
    # NVIDIA's libraries open each other late, so a job that has mapped any of them may yet open these.
    shared = [f"{item['site']}/{name}" for name in ("nvidia", "onnxruntime")]
    return [*shared, *(path for package in packages for path in package.libraries())]


def _python_of(item: RepairEntry) -> str:
    pythons = (it.python for it in environments_in(item["path"]) if item["site"] in it.own_sites)
    return next(pythons, None) or f"{item['path']}/bin/python"


def _checked(wheel: WheelEntry) -> str:
    if not wheel["path"] or sha256_of(wheel["path"]) != wheel["sha256"]:
        raise GpuFleetError(f"The copy of {wheel['requirement']} on the host does not have its SHA-256. Run again.")
    return wheel["path"]


def _require_writable(folders: Sequence[str]) -> None:
    closed = [folder for folder in folders if not os.access(folder, os.W_OK)]
    if closed:
        raise GpuFleetError(f"User {os.geteuid()} cannot write to {closed[0]}, so nothing was changed. Mend that.")


def require_idle(paths: Sequence[str], when_busy: str) -> None:
    use = first_use([os.path.realpath(path) for path in paths]) if when_busy == "refuse" else None
    if use:
        raise BusyError(
            f"{use.users} is using {use.path}, and could end up with parts of two versions, so nothing was changed "
            "there. Wait for that job, or set gpu_when_busy=proceed."
        )
