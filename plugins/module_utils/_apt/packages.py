"""Brings NVIDIA's packages to exact versions, and pins them there.

The ledger is saved after the download and before dpkg runs, so any later run knows what to finish.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field, replace
from typing import Iterator, Mapping, Sequence

from .. import _versions
from .._discovery import dpkg
from .._errors import BusyError, GpuFleetError
from .._files import link_target, list_folder, read_text, remove_if_present, replace_link, replace_text
from .._in_use import first_use
from .._model.records import BEGUN, DONE, UNDONE, PackageSet
from .._nvidia_names import is_cuda_package, is_driver_package
from .._processes import run
from .._runs import Note, no_note
from . import sources
from .commands import DEFAULT_LOCK_TIMEOUT, Apt, Move, exclusive, sandbox
from .ledger import Ledger, pinned, slot_of_set
from .repository import Repository, edits_for

PINS = "/etc/apt/preferences.d/gpufleet-cuda-packages"
_TOOLKIT = "/usr/local/cuda"


@dataclass(frozen=True)
class Request:
    state: str = "present"
    sets: Sequence[PackageSet] = ()
    tools: Sequence[str] = ()  # the distribution's packages, in any version
    run: str = ""
    replace_unmanaged: bool = False
    when_busy: str = "refuse"
    lock_timeout: int = DEFAULT_LOCK_TIMEOUT
    repository: Repository | None = None  # for check mode, in which it may not have been added
    note: Note = no_note


@dataclass
class Outcome:
    before: dict[str, str]
    after: dict[str, str]
    changes: list[str] = field(default_factory=list)


def converge(request: Request, *, check_mode: bool) -> Outcome:
    with exclusive():
        ledger = Ledger.load()
        is_undoable = ledger.last_run is not None and request.run in ("", ledger.last_run)
        after = _ledger_after(ledger, request) if request.state != "rollback" or is_undoable else ledger
        outcome, pins = Outcome(pinned(ledger.sets), pinned(after.sets)), _pins(pinned(after.sets))
        wanted = _wanted(ledger, after, request)
        is_new_change = request.state != "rollback" and (after.sets, after.last_run) != (ledger.sets, ledger.last_run)
        note = request.note if is_new_change and not check_mode else no_note
        if wanted:
            with _apt(request, check_mode) as apt:
                moves = _checked_moves(apt, wanted, after, request)
                outcome.changes += map(str, moves)
                if not check_mode:
                    apt.download(_as_arguments(wanted))
                    note(request.run, BEGUN)
                    _carry_out(apt, wanted, moves, after, request.tools)
        else:
            note(request.run, BEGUN)
        if read_text(PINS) != pins:
            outcome.changes.append(f"pin {', '.join(outcome.after)}" if pins else "remove the pins")
        if not check_mode and (outcome.changes or after != ledger or after.is_unfinished):
            _conclude(after, pins)
        note(request.run, DONE)
        if not check_mode and request.state == "rollback" and is_undoable:
            request.note(str(ledger.last_run), UNDONE)
        return outcome


def _ledger_after(ledger: Ledger, request: Request) -> Ledger:
    if request.state == "rollback":
        after = replace(ledger, sets=ledger.earlier_sets, last_run=None, earlier_sets=[], undone_run=ledger.last_run)
    else:
        named = {slot_of_set(item): item for item in request.sets}
        merged = {**{slot_of_set(item): item for item in ledger.sets}, **named}
        sets = [item for slot, item in merged.items() if request.state == "present" or slot not in named]
        after = replace(ledger, sets=sets)
        if ledger.is_unfinished and ledger.last_run not in (None, request.run):
            # dpkg was interrupted. This run finishes that work, so a rollback of this run undoes it too.
            after = replace(after, last_run=request.run, earlier_sets=_before_the_interrupted_step(ledger))
        elif sets != ledger.sets and not (request.run and request.run == ledger.last_run):
            after = replace(after, last_run=request.run, earlier_sets=ledger.sets)
    installed = dpkg.installed()
    met = {name: None if name in ledger.extras else installed.get(name) for name in pinned(after.sets)}
    return replace(after, before={**met, **ledger.before})


def _before_the_interrupted_step(ledger: Ledger) -> list[PackageSet]:
    """A run adds packages first and removes others last. If it came to removing, what it had added was in place."""
    present = set(map(slot_of_set, ledger.sets))
    removed = [item for item in ledger.earlier_sets if slot_of_set(item) not in present]
    return [*ledger.sets, *removed] if removed else ledger.earlier_sets


def _wanted(earlier: Ledger, after: Ledger, request: Request) -> dict[str, str | None]:
    """What must change: a version for each package, "" for any, and None for one that is to go.

    A set that this run does not name or change stays as it is, also where an admin has changed it since.
    """
    present, installed = dpkg.packages(), dpkg.installed()
    at_hand = [item for item in after.sets if after.is_unfinished or item in request.sets or item not in earlier.sets]
    exact, all_pinned = pinned(at_hand), pinned(after.sets)
    loose = {
        package["name"]: package["version"]
        for item in at_hand
        for package in item["packages"]
        if _versions.parse(installed.get(package["name"])) < _versions.parse(package["version"])
        if package["name"] not in all_pinned
    }
    given_up = {name: old for name, old in after.before.items() if name in present and name not in all_pinned}
    versions = {**{name: "" for name in request.tools if name not in installed}, **loose, **given_up, **exact}
    return {
        name: version
        for name, version in versions.items()
        if version is None or installed.get(name) != version or (name in exact and dpkg.has_lost_files(name))
    }


def _as_arguments(wanted: Mapping[str, str | None]) -> list[str]:
    return [f"{name}-" if its is None else f"{name}={its}" if its else name for name, its in wanted.items()]


@contextlib.contextmanager
def _apt(request: Request, check_mode: bool) -> Iterator[Apt]:
    if not check_mode:
        apt = Apt(request.lock_timeout)
        apt.update()
        _finish_interrupted(apt)
        yield apt
        return
    edits, lists = edits_for(request.repository) if request.repository else {}, sources.files()
    for path in [path for path in edits if path.endswith((".list", ".sources"))]:
        lists[path] = edits.pop(path).decode("utf-8", "surrogateescape")
    with sandbox(lists, edits) as (apt, _):
        apt.update()
        yield apt


def _finish_interrupted(apt: Apt) -> None:
    unfinished = [name for name, item in dpkg.packages().items() if item.state != "installed"]
    name = next(filter(is_driver_package, unfinished), None)
    if name:
        raise GpuFleetError(
            f"dpkg was interrupted while it worked on the driver's {name}, and gpufleet.cuda never touches the driver. "
            "Run dpkg --configure -a on the host when that suits its jobs."
        )
    if unfinished or list_folder(f"{dpkg.FOLDER}/updates"):
        apt.finish_interrupted()


def _checked_moves(apt: Apt, wanted: Mapping[str, str | None], ledger: Ledger, request: Request) -> list[Move]:
    moves = apt.simulate(_as_arguments(wanted))
    for move in moves:
        _require_allowed(move, wanted, ledger, request.replace_unmanaged)
    expected = {
        it["name"]: it for item in ledger.sets for it in item["packages"] if wanted.get(it["name"]) == it["version"]
    }
    signed = apt.hashes([f"{name}={wanted[name]}" for name in expected]) if expected else {}
    for name, package in expected.items():
        if package["sha256"] and signed.get(name, set()) - {package["sha256"]}:
            raise GpuFleetError(
                f"The SHA-256 of {name} {package['version']} is not the {package['sha256']} that was planned or "
                "locked, so no package was changed. Check the mirror, and the host's other sources."
            )
    # Only NVIDIA's: every process has libc mapped, and goes on with the old one.
    changing = [move for move in moves if move.old and is_cuda_package(move.name)]
    for move in changing:
        if move.new != move.old == ledger.before.get(move.name) and not apt.hashes([f"{move.name}={move.old}"]):
            raise GpuFleetError(
                f"No source has {move.name} {move.old}, so it could not be given back, and no package was changed. "
                "Remove it yourself, or use gpu_source=tarball, which leaves it in place."
            )
    replaced = [os.path.realpath(path) for move in changing for path in dpkg.libraries_of(move.name)]
    use = first_use(replaced) if request.when_busy == "refuse" else None
    if use:
        raise BusyError(
            f"apt would replace {use.path}, which {use.users} is using, so no package was changed. "
            "Wait for that job, set gpu_when_busy=proceed, or use gpu_source=tarball, which is safe under running jobs."
        )
    return moves


def _require_allowed(move: Move, wanted: Mapping[str, str | None], ledger: Ledger, may_replace: bool) -> None:
    start = f"apt would {move}"
    if is_driver_package(move.name):
        raise GpuFleetError(f"{start}, which is part of the driver, so no package was changed. Use gpu_source=tarball.")
    if move.new is None and move.name not in wanted and move.name not in ledger.extras:
        raise GpuFleetError(
            f"{start}, which nobody asked for, so no package was changed. Remove it first, or use gpu_source=tarball."
        )
    is_theirs = move.old and ledger.before.get(move.name, move.old) == move.old and move.name not in ledger.extras
    if is_theirs and move.new != move.old and is_cuda_package(move.name) and not may_replace:
        raise GpuFleetError(
            f"{start}, which someone else installed, so no package was changed. "
            "Set gpu_replace_unmanaged=true to take it over; rollback.yml gives it back."
        )


def _carry_out(
    apt: Apt, wanted: Mapping[str, str | None], moves: Sequence[Move], ledger: Ledger, tools: Sequence[str]
) -> None:
    added = [it.name for it in moves if not it.old and is_cuda_package(it.name) and it.name not in ledger.before]
    ledger.extras = sorted({*ledger.extras, *added})
    ledger.toolkit = ledger.toolkit or _default_toolkit()
    ledger.is_unfinished = True
    ledger.save()
    try:
        apt.install(_as_arguments(wanted))
    finally:
        _restore_toolkit(ledger.toolkit)
        ledger.toolkit = None
        ledger.save()
    apt.mark_automatic([name for name in added if name not in tools])


def _default_toolkit() -> str | None:
    """The store's own link there has only what XLA needs, and gives way to a real toolkit."""
    target = link_target(_TOOLKIT)
    return os.path.realpath(_TOOLKIT) if target and not target.endswith("/current/xla") else None


def _restore_toolkit(toolkit: str | None) -> None:
    """NVIDIA's packages give /usr/local/cuda to the newest toolkit."""
    if toolkit and os.path.isdir(toolkit) and os.path.realpath(_TOOLKIT) != toolkit:
        run(["update-alternatives", "--set", "cuda", toolkit], 60)
        if os.path.realpath(_TOOLKIT) != toolkit:
            replace_link(_TOOLKIT, toolkit)
        run(["ldconfig"], 600)  # NVIDIA's 000_cuda.conf goes through that link


def _conclude(ledger: Ledger, pins: str) -> None:
    _restore_toolkit(ledger.toolkit)
    if pins:
        replace_text(PINS, pins)
    else:
        remove_if_present(PINS)
    ours, installed = pinned(ledger.sets), dpkg.installed()
    before = {name: version for name, version in ledger.before.items() if name in ours}
    extras = [name for name in ledger.extras if name in installed and name not in ours]
    replace(ledger, before=before, extras=extras, is_unfinished=False, toolkit=None).save()


def _pins(versions: Mapping[str, str]) -> str:
    """Above NVIDIA's own 600, and below the 1000 at which apt would downgrade what an admin upgraded by name."""
    records = [f"Package: {name}\nPin: version {its}\nPin-Priority: 999\n" for name, its in sorted(versions.items())]
    return "# Written by gpufleet.cuda.\n" + "\n".join(records) if records else ""
