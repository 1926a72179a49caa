"""Repairs one environment, and rolls a repair back."""

from __future__ import annotations

import contextlib
import os
from dataclasses import asdict
from functools import partial
from typing import IO, Iterator, Mapping, Optional, Sequence

from .._discovery.distributions import Site
from .._discovery.environments import environments_in
from .._errors import BusyError, GpuFleetError
from .._model.changes import Effect, RepairEntry, ToolCommand, WheelEntry
from .._nvidia.names import is_cuda_library
from .._records.journal import next_moment
from .._system.files import list_folder, replace_bytes, sha256_of
from .._system.in_use import first_use
from .._system.trust import TrustSurvey
from . import wheels
from .activation import scripts_with
from .records import mark_undone, repairs_in
from .rights import as_owner
from .snapshot import InPlace, close_interrupted, recording
from .swap import Swap, exclusive, has_leftovers, recorded
from .tools import Tools

_Wheels = Mapping[Optional[str], IO[bytes]]  # by their digests


def recover(prefix: str, *, rolling_back: str | None = None, check_mode: bool) -> Effect:
    """Rolls back any interrupted repair. Waits for a run that is still working in the environment."""

    def unfinished() -> list[Swap]:
        return [swap for swap in recorded(prefix) if not swap.is_done]

    def work() -> dict[str, list[str]]:
        effect = Effect()
        with exclusive(prefix):
            for swap in unfinished():
                require_safe_for_root(swap)
                if swap.run == rolling_back:
                    mark_undone(swap)
                effect.add(Effect([change], close_interrupted(swap) + swap.undo()))
        return asdict(effect)

    change = f"undo an interrupted repair of {prefix}"
    if check_mode or not (unfinished() or has_leftovers(prefix)):
        return Effect([change for _ in unfinished()])
    return Effect(**as_owner(prefix, [prefix], work))


def repair(
    items: Sequence[RepairEntry], run: str, when_busy: str, *, after: float | None = None, check_mode: bool
) -> Effect:
    """`items` are of one environment, which may have packages for several Pythons."""
    prefix, effect = items[0]["path"], Effect()
    overtaken = Effect(notes=[f"Another run has repaired {prefix} meanwhile, so this one has left it as it is now."])
    if not _is_as_planned(items):
        return overtaken
    for item in items:
        place = item["site"] if item.get("is_target") else prefix
        effect.replaces += _libraries_to_replace(item) if _projects_of(item) or item.get("commands") else []
        effect.changes += [f"remove {name} from {place}" for name in item["remove"]]
        effect.changes += [f"run {command['shown']}" for command in item.get("commands", ())]
        effect.changes += [f"install {wheel['requirement']} in {place}" for wheel in item["wheels"]]
        if item["script"]:
            effect.changes.append(f"put {':'.join(item['library_path'])} on LD_LIBRARY_PATH in {item['script']}")
    require_idle(effect.replaces, when_busy)
    tools = Tools(prefix, _files_of(items)) if _commands_of(items) else None
    with contextlib.ExitStack() as stack:
        # Open the wheels first, since the environment's owner may be unable to reach their folder.
        sent = [] if check_mode else [wheel for item in items for wheel in item["wheels"]]
        files = {wheel["sha256"]: stack.enter_context(open(_checked(wheel), "rb")) for wheel in sent}
        folders = [prefix, *(item["site"] for item in items if item["site"])]
        work = partial(_rehearse, items, run, folders, tools)
        if not check_mode:
            work = partial(_exchange, items, run, files, next_moment(after), tools)
        is_done = tools.as_owner(work) if tools else as_owner(prefix, folders, work)
    return effect if is_done else overtaken


def _commands_of(items: Sequence[RepairEntry]) -> list[ToolCommand]:
    return [command for item in items for command in item.get("commands", ())]


def _files_of(items: Sequence[RepairEntry]) -> list[str]:
    return list(dict.fromkeys(path for item in items for path in item.get("files", ())))


def _is_as_planned(items: Sequence[RepairEntry]) -> bool:
    """Whether no other run has repaired the environment since the plan was made."""
    done = [swap.run for swap in recorded(items[0]["path"]) if swap.is_done]
    return items[0].get("follows") in (None, done[-1] if done else "")


def _rehearse(items: Sequence[RepairEntry], run: str, folders: Sequence[str], tools: Tools | None) -> bool:
    files = [path for path in _files_of(items) if os.path.exists(path)]
    closed = [path for path in (*folders, *files, *map(os.path.dirname, files)) if not os.access(path, os.W_OK)]
    if closed:
        raise GpuFleetError(f"User {os.geteuid()} cannot write to {closed[0]}, so nothing was changed. Fix that.")
    swap = _new_swap(items, run)
    for item in items:
        for project in item["remove"] if tools else _projects_of(item):  # conda may first let go of the others
            wheels.remove(_swap_for(item, swap), str(item["site"]), project)  # this moves nothing until a commit
        if item["script"]:
            swap.require_inside(item["script"])
    if tools:
        for command in _commands_of(items):
            tools.program(command["words"][0])
    return True


def _swap_for(item: RepairEntry, swap: Swap) -> Swap:
    return swap.in_target(str(item["site"])) if item.get("is_target") else swap


def require_safe_for_root(swap: Swap) -> None:
    exposed = TrustSurvey(trees=swap.targets).exposed if os.geteuid() == 0 else None
    if exposed:
        raise GpuFleetError(
            f"Users other than root can change {exposed}, so root does not work in that folder on the PYTHONPATH of "
            f"{swap.prefix}. Nothing was changed. Give both to one user, or close that path to the others."
        )


def _new_swap(items: Sequence[RepairEntry], run: str) -> Swap:
    swap = Swap(items[0]["path"], run)
    if swap.is_done:
        raise GpuFleetError(f"This run has repaired {swap.prefix} once already. Repair it again in another run.")
    for item in (it for it in items if it.get("is_target")):
        swap.in_target(str(item["site"]))
    require_safe_for_root(swap)
    return swap


def _exchange(items: Sequence[RepairEntry], run: str, files: _Wheels, moment: float, tools: Tools | None) -> bool:
    """Applies the repair. Returns False if another run repaired the environment first."""
    prefix = items[0]["path"]
    with exclusive(prefix) as lock:
        if not _is_as_planned(items):
            return False
        swap, earlier = _new_swap(items, run), recorded(prefix)
        if not all(it.is_done for it in earlier):
            raise GpuFleetError(f"Another run was interrupted in {prefix} just now. Run again, which cleans that up.")
        time = next_moment(moment, *(record.time for record in repairs_in(prefix)))
        try:
            with contextlib.ExitStack() as stack:
                for target in swap.targets:
                    stack.enter_context(_working_in(target))
                if tools:
                    copies = any(item.get("writes_in_place") for item in items)
                    with recording(swap, time, _files_of(items), copies=copies):
                        _write(items, InPlace(prefix, run), swap, files, tools)
                    swap.finish(time)
                else:
                    _write(items, swap, swap, files, None)
                    lock.require_held()
                    swap.commit(time)
        except BaseException:
            if lock.is_held():  # else the folder is that of the run that took over
                close_interrupted(swap)  # the record must be whole, or the rollback would drop the old files
                swap.undo()
            raise
        for old in earlier[:-1]:  # keep the previous repair, in case this one is rolled back automatically
            old.forget()
    return True


@contextlib.contextmanager
def _working_in(target: str) -> Iterator[None]:
    """Locks a folder on PYTHONPATH, and drops what a killed repair had only staged there."""
    with exclusive(target):
        for swap in (it for it in recorded(target) if not it.has_begun):
            swap.forget()
        yield


def _write(items: Sequence[RepairEntry], own: Swap, record: Swap, files: _Wheels, tools: Tools | None) -> None:
    """`own` takes the environment's own files, and `record` has the swaps for folders on PYTHONPATH."""
    swaps = [_swap_for(item, record) if item.get("is_target") else own for item in items]
    for item, swap in zip(items, swaps):
        for name in item["remove"]:
            wheels.remove(swap, str(item["site"]), name)
    if tools:
        for command in _commands_of(items):
            tools.run(command)
    for item, swap in zip(items, swaps):
        for wheel in item["wheels"]:
            wheels.install(swap, str(item["site"]), _python_of(item), files[wheel["sha256"]])
    for script in {item["script"] for item in items if item["script"]}:
        folders = [folder for item in items for folder in item["library_path"]]
        for path, content in scripts_with(script, folders).items():
            replace_bytes(own.stage(path), content)


def undo(prefix: str, run: str, when_busy: str, *, is_rollback: bool, check_mode: bool) -> Effect:
    swap = Swap(prefix, run)
    if not swap.is_done:
        return Effect()
    replaces = libraries_of([swap.load()])
    require_idle(replaces, when_busy)

    def work() -> list[str] | None:
        require_safe_for_root(swap)
        if check_mode:
            swap.require_undoable()
            return []
        with exclusive(prefix):
            if not swap.is_done:  # another host that shares the environment came first
                return None
            swap.require_undoable()
            if is_rollback:
                mark_undone(swap)
            return swap.undo()

    notes = as_owner(prefix, [prefix, swap.folder], work)
    return (
        Effect() if notes is None else Effect([f"undo the repair of {prefix} by run {run}"], notes, replaces=replaces)
    )


def libraries_of(swaps: Sequence[Swap]) -> list[str]:
    swaps = [its for swap in swaps for its in (swap, *swap.targets.values())]
    return [os.path.realpath(f"{swap.prefix}/{name}") for swap in swaps for name in swap.coming if ".so" in name]


def _projects_of(item: RepairEntry) -> set[str]:
    return {*item["remove"], *(wheel["requirement"].partition("==")[0] for wheel in item["wheels"])}


def _libraries_to_replace(item: RepairEntry) -> list[str]:
    names = {*_projects_of(item), *item.get("in_use", ())}
    packages = [it for it in Site(str(item["site"])).distributions if it.name in names]
    # NVIDIA's libraries open each other late, so a job that has mapped any of them may yet open these.
    shared = [f"{item['site']}/{name}" for name in ("nvidia", "onnxruntime")]
    if item.get("commands"):  # conda's packages have theirs in lib/
        shared += [f"{item['path']}/lib/{name}" for name in list_folder(f"{item['path']}/lib") if is_cuda_library(name)]
    return list(map(os.path.realpath, [*shared, *(path for package in packages for path in package.libraries())]))


def _python_of(item: RepairEntry) -> str:
    pythons = (it.python for it in environments_in(item["path"]) if item["site"] in it.own_sites)
    return next(pythons, None) or f"{item['path']}/bin/python"


def _checked(wheel: WheelEntry) -> str:
    if not wheel["path"] or sha256_of(wheel["path"]) != wheel["sha256"]:
        raise GpuFleetError(f"The copy of {wheel['requirement']} on the host does not have its SHA-256. Run again.")
    return wheel["path"]


def require_idle(paths: Sequence[str], when_busy: str) -> None:
    use = first_use(paths) if when_busy == "refuse" else None
    if use:
        raise BusyError(
            f"{use.users} is using {use.path}, and could end up with parts of two versions, so nothing was changed "
            "there. Wait for that job, or set gpu_when_busy=proceed."
        )
