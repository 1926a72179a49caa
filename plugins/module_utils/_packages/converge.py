"""Brings NVIDIA's packages to exact versions, and pins them there.

The ledger is saved after the download and before the manager changes a package, so any later run knows what to finish.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import ContextManager, Sequence

from .. import _versions
from .._errors import BusyError, GpuFleetError
from .._in_use import first_use
from .._model.records import BEGUN, DONE, UNDONE, PackageSet
from .._nvidia_names import is_cuda_package, is_driver_package
from .._runs import Note, no_note
from .database import Database
from .ledger import Ledger, pinned, slot_of_set
from .manager import Manager
from .repository import Repository, apply, only_changed
from .session import DEFAULT_LOCK_TIMEOUT, ManagerSession, Move, Wanted
from .toolkit import default_toolkit, remove_emptied_folders, restore_toolkit

PURGED = "purged"  # the state in which all sets go, with the dependencies that came with them


@dataclass(frozen=True)
class PackageRequest:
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
class PackageOutcome:
    before: dict[str, str]
    after: dict[str, str]
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def converge(manager: Manager, request: PackageRequest, *, check_mode: bool) -> PackageOutcome:
    with manager.exclusive():
        ledger, database = Ledger.load(), manager.database
        was_interrupted = ledger.is_unfinished
        is_undoable = ledger.last_run is not None and request.run in ("", ledger.last_run)
        after = _ledger_after(ledger, request, database) if request.state != "rollback" or is_undoable else ledger
        outcome = PackageOutcome(pinned(ledger.sets), pinned(after.sets))
        will_pin = bool(request.sets) and request.state == "present"
        request = replace(request, tools=manager.tools(request.tools, will_pin=will_pin))
        wanted = _wanted(manager, ledger, after, request)
        is_new_change = request.state != "rollback" and (after.sets, after.last_run) != (ledger.sets, ledger.last_run)
        note = request.note if is_new_change and not check_mode else no_note
        extras = sorted({*after.extras} & {*database.packages()} - {*wanted}) if request.state == PURGED else []
        if wanted or extras:
            with _session(manager, request, check_mode) as session:
                needed = _needed_by_others(session, wanted, extras)
                outcome.notes += [f"{name} stays, since someone else's package needs it." for name in needed]
                wanted.update({name: None for name in extras if name not in needed})
                moves = _checked_moves(manager, session, wanted, after, request)
                outcome.changes += map(str, moves)
                if not check_mode:
                    session.download(wanted)
                    note(request.run, BEGUN)
                    _carry_out(database, session, wanted, moves, after, request.tools)
        else:
            note(request.run, BEGUN)
        if was_interrupted and not check_mode:
            manager.tidy_after_interruption()
        pins = only_changed(manager.pins(outcome.after))
        if pins:
            outcome.changes.append(f"pin {', '.join(outcome.after)}" if outcome.after else "remove the pins")
        if not check_mode and (outcome.changes or after != ledger or after.is_unfinished):
            _conclude(after, pins, database)
        note(request.run, DONE)
        if not check_mode and request.state == "rollback" and is_undoable:
            request.note(str(ledger.last_run), UNDONE)
        return outcome


def _ledger_after(ledger: Ledger, request: PackageRequest, database: Database) -> Ledger:
    if request.state == "rollback":
        after = replace(ledger, sets=ledger.earlier_sets, last_run=None, earlier_sets=[], undone_run=ledger.last_run)
    else:
        named = {slot_of_set(item): item for item in (ledger.sets if request.state == PURGED else request.sets)}
        merged = {**{slot_of_set(item): item for item in ledger.sets}, **named}
        sets = [item for slot, item in merged.items() if request.state == "present" or slot not in named]
        after = replace(ledger, sets=sets)
        if ledger.is_unfinished and ledger.last_run not in (None, request.run):
            # The manager was interrupted. This run finishes that work, so a rollback of this run undoes it too.
            after = replace(after, last_run=request.run, earlier_sets=_before_the_interrupted_step(ledger))
        elif sets != ledger.sets and not (request.run and request.run == ledger.last_run):
            after = replace(after, last_run=request.run, earlier_sets=ledger.sets)
    installed = database.installed()
    met = {name: None if name in ledger.extras else installed.get(name) for name in pinned(after.sets)}
    return replace(after, before={**met, **ledger.before})


def _before_the_interrupted_step(ledger: Ledger) -> list[PackageSet]:
    """A run adds packages first and removes others last. If it came to removing, what it had added was in place."""
    present = set(map(slot_of_set, ledger.sets))
    removed = [item for item in ledger.earlier_sets if slot_of_set(item) not in present]
    return [*ledger.sets, *removed] if removed else ledger.earlier_sets


def _wanted(manager: Manager, earlier: Ledger, after: Ledger, request: PackageRequest) -> dict[str, str | None]:
    """A set that this run does not name or change stays as it is, also where an admin has changed it since."""
    present, installed = manager.database.packages(), manager.database.installed()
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
    damaged = manager.database.with_lost_files(exact)
    if earlier.is_unfinished and not manager.records_interruptions:
        # Any package that the interrupted transaction was to change may have some files of each version.
        damaged |= {name for name, _ in pinned(earlier.sets).items() ^ pinned(earlier.earlier_sets).items()}
    return {name: its for name, its in versions.items() if its is None or installed.get(name) != its or name in damaged}


def _needed_by_others(session: ManagerSession, wanted: Wanted, extras: Sequence[str]) -> list[str]:
    """Those dependencies whose removal would take a package along that we did not install."""

    def takes_others(names: Sequence[str]) -> bool:
        try:
            moves = session.simulate({**wanted, **dict.fromkeys(names)})
        except GpuFleetError:  # it is held, or a package that is given back needs it
            return True
        return any(move.name not in wanted and move.name not in extras for move in moves)

    return [name for name in extras if takes_others([name])] if extras and takes_others(extras) else []


def _session(manager: Manager, request: PackageRequest, check_mode: bool) -> ContextManager[ManagerSession]:
    if check_mode:
        return manager.rehearsal(manager.edits_for(request.repository) if request.repository else {})
    return manager.session(request.lock_timeout)


def _checked_moves(
    manager: Manager, session: ManagerSession, wanted: Wanted, ledger: Ledger, request: PackageRequest
) -> list[Move]:
    moves = session.simulate(wanted)
    for move in moves:
        _require_allowed(manager.name, move, wanted, ledger, request.replace_unmanaged)
    expected = {
        it["name"]: it for item in ledger.sets for it in item["packages"] if wanted.get(it["name"]) == it["version"]
    }
    signed = session.hashes({name: it["version"] for name, it in expected.items()}) if expected else {}
    for name, package in expected.items():
        if package["sha256"] and signed.get(name, set()) - {package["sha256"]}:
            raise GpuFleetError(
                f"The SHA-256 of {name} {package['version']} is not the {package['sha256']} that was planned or "
                "locked, so no package was changed. Check the mirror, and the host's other sources."
            )
    # Only NVIDIA's: every process has libc mapped, and goes on with the old one.
    changing = [move for move in moves if move.old and is_cuda_package(move.name)]
    for move in changing:
        is_taken_over = move.new != move.old == ledger.before.get(move.name)
        if is_taken_over and not session.hashes({move.name: str(move.old)}):
            raise GpuFleetError(
                f"No source has {move.name} {move.old}, so it could not be given back, and no package was changed. "
                "Remove it yourself, or use gpu_source=tarball, which leaves it in place."
            )
    libraries = manager.database.libraries(move.name for move in changing)
    replaced = [os.path.realpath(path) for paths in libraries.values() for path in paths]
    use = first_use(replaced) if request.when_busy == "refuse" else None
    if use:
        raise BusyError(
            f"{manager.name} would replace {use.path}, which {use.users} is using, so no package was changed. "
            "Wait for that job, set gpu_when_busy=proceed, or use gpu_source=tarball, which is safe under running jobs."
        )
    return moves


def _require_allowed(manager: str, move: Move, wanted: Wanted, ledger: Ledger, may_replace: bool) -> None:
    start = f"{manager} would {move}"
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
    database: Database,
    session: ManagerSession,
    wanted: Wanted,
    moves: Sequence[Move],
    ledger: Ledger,
    tools: Sequence[str],
) -> None:
    leaving = database.files(move.name for move in moves if move.new is None)
    added = [it.name for it in moves if not it.old and is_cuda_package(it.name) and it.name not in ledger.before]
    ledger.extras = sorted({*ledger.extras, *added})
    ledger.toolkit = ledger.toolkit or default_toolkit()
    ledger.is_unfinished = True
    ledger.save()
    try:
        session.install(wanted)
    finally:
        remove_emptied_folders(path for paths in leaving.values() for path in paths)
        restore_toolkit(ledger)
        ledger.save()
    session.mark_automatic([name for name in added if name not in tools])


def _conclude(ledger: Ledger, pins: dict[str, bytes], database: Database) -> None:
    restore_toolkit(ledger)
    apply(pins)
    ours, installed = pinned(ledger.sets), database.installed()
    before = {name: version for name, version in ledger.before.items() if name in ours}
    extras = [name for name in ledger.extras if name in installed and name not in ours]
    replace(ledger, before=before, extras=extras, is_unfinished=False).save()
