"""Brings the driver's packages to one version, pins them, and requires a built module. It loads nothing.

The record is saved after the download and before the manager changes a package, so any later run knows the way back.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping, Sequence

from .._errors import GpuFleetError
from .._model.driver import DriverSet, OfferedPackage
from .._model.records import BEGUN, DONE, UNDONE
from .._nvidia_names import goes_with_driver, is_driver_package
from .._packages.database import INSTALLED
from .._packages.manager import Manager
from .._packages.repository import Repository, apply, only_changed
from .._packages.session import DEFAULT_LOCK_TIMEOUT, ManagerSession, Move, Wanted
from .._runs import Note, no_note
from . import boot, kernels, one_version
from .holders import find_holders, require_none
from .loading import loaded_module
from .record import PATH, DriverLedger, named_versions

_FABRIC_MANAGER = re.compile("nvidia-fabric-?manager")


@dataclass(frozen=True)
class DriverRequest:
    state: str
    run: str
    driver: DriverSet | None = None
    replace_unmanaged: bool = False
    when_busy: str = "refuse"
    repository: Repository | None = None  # for check mode, in which it may not have been added
    note: Note = no_note


def converge(manager: Manager, request: DriverRequest, *, check_mode: bool) -> list[str]:
    with manager.exclusive():
        change = _PackageWork(manager, request, DriverLedger.load(), check_mode)
        return change.carry_out() if change.has_a_target else []


class _PackageWork:
    def __init__(self, manager: Manager, request: DriverRequest, record: DriverLedger, check_mode: bool) -> None:
        self._manager, self._request, self._record, self._check_mode = manager, request, record, check_mode
        self._is_rollback = request.state == "rollback"
        self._packages = manager.database.packages()
        self._installed = {name: it.version for name, it in self._packages.items() if goes_with_driver(name)}
        self._driver = record.earlier if self._is_rollback else request.driver

    @property
    def has_a_target(self) -> bool:
        record = self._record
        undoable = record.last_run if record.last_run is not None or not record.is_unfinished else record.undone_run
        return not self._is_rollback or self._request.run == undoable

    def carry_out(self) -> list[str]:
        driver, moves, wanted = self._driver, [], self._wanted()
        was_unfinished = self._record.is_unfinished
        is_other = _essence(driver) != _essence(self._record.current)
        if wanted:
            moves = self._move_packages(wanted)
        if not (moves or self._check_mode) and (is_other or self._is_rollback or was_unfinished):
            self._begin([])
        changes = [str(move) for move in moves] or ([f"update {PATH}"] if is_other else [])
        after = {**self._installed, **{it.name: it.new for it in moves if goes_with_driver(it.name)}}
        pins = one_version.pins(driver, {name: version for name, version in after.items() if version})
        pin_files, boot_files = only_changed(self._manager.driver_pins(pins)), only_changed(boot.boot_files(driver))
        if pin_files:
            changes.append(f"pin {', '.join(sorted(pins))}" if pins else "remove the driver's pins")
        changes += [f"{'write' if content else 'remove'} {path}" for path, content in boot_files.items()]
        unbuilt = kernels.lacking_the_module(driver) if driver and driver["is_ours"] else []
        if not moves:
            changes += [f"build the module for {release}" for release in unbuilt]
        if self._check_mode:
            return changes
        apply({**pin_files, **boot_files})
        if driver and unbuilt:
            kernels.require_module(driver)
        if boot.BLACKLIST in boot_files or was_unfinished:
            boot.rebuild_initramfs()
        self._conclude()
        return changes

    def _wanted(self) -> dict[str, str | None]:
        """As far as it can be told without the indexes. Nothing is wanted of a host that is as it should be."""
        driver, record = self._driver, self._record
        if self._is_rollback:
            versions = dict(record.moved)
        elif driver:
            unwanted = [] if driver["fabric_manager"] else filter(_FABRIC_MANAGER.match, named_versions(record.current))
            leaving = {**dict.fromkeys(unwanted), **one_version.leftovers(driver, self._installed, {})}
            versions = {**leaving, **named_versions(driver)}
        else:
            ours = {**one_version.pins(record.current, self._installed), **named_versions(record.current, pinned=False)}
            versions = dict.fromkeys(filter(goes_with_driver, [*ours, *record.added]))  # other modules may need dkms
        # dnf does not record which packages an interrupted transaction left with some files of each version.
        doubtful = record.moved if record.is_unfinished and not self._manager.records_interruptions else {}
        wanted = {
            name: version
            for name, version in versions.items()
            if self._installed.get(name) != version
            or (version and (self._packages[name].state != INSTALLED or name in doubtful))
        }
        if driver and not self._is_rollback:
            loose = named_versions(driver, pinned=False).items()
            is_moving = bool(wanted)
            for name, version in loose:
                if name not in self._packages or (is_moving and self._packages[name].version != version):
                    wanted[name] = version
            tools = self._manager.tools(driver["tools"], will_pin=bool(named_versions(driver)))
            wanted.update({name: "" for name in tools if name not in self._packages})
        return wanted

    def _move_packages(self, wanted: dict[str, str | None]) -> list[Move]:
        manager, driver, repository = self._manager, self._driver, self._request.repository
        with (
            manager.rehearsal(manager.edits_for(repository) if repository else {})
            if self._check_mode
            else manager.session(DEFAULT_LOCK_TIMEOUT, for_driver=True)
        ) as session:
            offered = session.offers(goes_with_driver)
            versions = one_version.preferred(driver, offered) if driver and not self._is_rollback else {}
            if driver and not self._is_rollback:
                wanted = {**wanted, **one_version.leftovers(driver, self._installed, versions)}
            versions.update({name: version for name, version in wanted.items() if version})
            session.prefer(versions)
            moves = session.simulate(wanted)
            self._require_harmless(moves, wanted)
            self._require_planned_files(session, wanted)
            self._require_idle(moves)
            self._require_way_back(session, moves, offered)
            if moves and not self._check_mode:
                session.prefer(versions)
                session.download(wanted)
                self._require_idle(moves)  # the download may have taken minutes
                self._begin(moves)
                self._install(session, wanted)
        return moves

    def _require_harmless(self, moves: Sequence[Move], wanted: Wanted) -> None:
        for move in moves:
            start = f"{self._manager.name} would {move}"
            if move.new is None and not (goes_with_driver(move.name) or move.name in self._record.added):
                raise GpuFleetError(
                    f"{start}, which is no part of the driver, so no package was changed. Remove it yourself first."
                )
            is_unasked = move.name not in wanted
            if self._driver and is_unasked and move.new and one_version.is_misfit(move.name, move.new, self._driver):
                raise GpuFleetError(
                    f"{start}, which does not belong to the {self._driver['modules']} driver "
                    f"{self._driver['version']}, so no package was changed. Choose a version that the source has whole."
                )

    def _require_way_back(
        self, session: ManagerSession, moves: Sequence[Move], offered: Sequence[OfferedPackage]
    ) -> None:
        """The earlier packages are fetched too, since a mirror's index may list files that the mirror lacks."""
        earlier = {it.name: it.old for it in moves if goes_with_driver(it.name) and it.old and it.old != it.new}
        if not earlier or self._request.state != "present" or self._request.replace_unmanaged:
            return
        advice = "Set gpu_replace_unmanaged=true to go on with no way back."
        gone = sorted(earlier.items() - {(package["name"], package["version"]) for package in offered})
        if gone:
            raise GpuFleetError(
                f"No source has {' '.join(gone[0])} any more, so the host could not return to it if the new driver "
                f"failed. No package was changed. {advice}"
            )
        if not (self._check_mode or self._record.is_unfinished):
            try:
                session.prefer(earlier)
                session.download(earlier)
            except GpuFleetError as error:
                raise GpuFleetError(f"The host could not return to its present driver: {error} {advice}") from error

    def _require_planned_files(self, session: ManagerSession, wanted: Wanted) -> None:
        packages = self._driver["packages"] if self._driver else []
        expected = [it for it in packages if it["sha256"] and wanted.get(it["name"]) == it["version"]]
        signed = session.hashes({it["name"]: it["version"] for it in expected}) if expected else {}
        for package in expected:
            if signed.get(package["name"], set()) - {package["sha256"]}:
                raise GpuFleetError(
                    f"A source of the host has another {package['name']} {package['version']} than the one that was "
                    f"planned or locked ({package['sha256']}), so no package was changed. Check the mirror."
                )

    def _require_idle(self, moves: Sequence[Move]) -> None:
        if self._request.when_busy != "refuse" or not moves:
            return
        holders, loaded = find_holders(), loaded_module()
        # Going back to the module that is still loaded is what lets new jobs start again.
        is_return = self._is_rollback and self._driver and loaded and loaded.version == self._driver["version"]
        if any(is_driver_package(move.name) and move.old for move in moves) and not is_return:
            require_none(holders, "no new job could start until they have ended")
        in_containers = [holder for holder in holders if holder["in_container"]]
        require_none(in_containers, "a package that reloads systemd can take them from a container")

    def _begin(self, moves: Sequence[Move]) -> None:
        record, run = self._record, self._request.run
        moved = {it.name: it.old for it in moves if goes_with_driver(it.name)}
        added = sorted({*record.added, *(it.name for it in moves if it.old is None)})
        if self._is_rollback:
            record = replace(record, last_run=None, undone_run=run)
        elif record.is_unfinished or record.last_run == run:
            # This run finishes an earlier one's work, so a rollback of it undoes that too.
            record = replace(record, moved={**moved, **record.moved}, last_run=run)
        elif moved or _essence(self._driver) != _essence(record.current):
            record = replace(record, earlier=record.current, moved=moved, last_run=run)
        is_recorded = self._is_rollback or record.last_run == run  # more headers alone leave nothing to undo
        if record.last_run == run:
            self._request.note(run, BEGUN)
        self._record = replace(record, current=self._driver, added=added, is_unfinished=is_recorded)
        self._record.save()

    def _install(self, session: ManagerSession, wanted: Wanted) -> None:
        try:
            session.install(wanted)
        except GpuFleetError as error:
            cause = kernels.build_failure(self._driver) if self._driver else ""
            if not cause:
                raise
            raise GpuFleetError(f"{self._manager.name} failed while installing. {cause}") from error

    def _conclude(self) -> None:
        record = self._record
        if not record.is_unfinished:
            return
        present = self._manager.database.packages()
        record = replace(record, is_unfinished=False, added=[name for name in record.added if name in present])
        (replace(record, earlier=None, moved={}) if record.last_run is None else record).save()
        if record.last_run is None:
            self._request.note(str(record.undone_run), UNDONE)
        else:
            self._request.note(record.last_run, DONE)


def _essence(driver: DriverSet | None) -> Mapping[str, object] | None:
    """Without what differs between two plans for the same driver, such as the headers that were still missing."""
    return driver and {**driver, "tools": None, "packages": named_versions(driver)}
