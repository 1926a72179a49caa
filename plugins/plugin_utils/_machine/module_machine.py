"""A Machine made of the collection's modules, over any connection to them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, cast

from ...module_utils._model.changes import RepairEntry, WheelEntry
from ...module_utils._model.check import CheckEntry
from ...module_utils._model.driver import DriverHost
from ...module_utils._model.facts import Facts
from ...module_utils._model.mounts import FolderInUse, Mount, Mounter
from ...module_utils._model.trace import PlannedFile
from ...module_utils._model.workloads import EnvironmentRun
from .._catalog.repository import repository_options
from .._catalog.upstream import Upstream
from .._knowledge.tables import framework_rules
from .._planning import what_to_verify
from .._planning.repairs import Repair
from .calls import call_store, call_verify
from .connection import Connection, Result, reason_of
from .machine import (
    Applied,
    Change,
    DeepSpeedSetup,
    DriverChange,
    PackageChange,
    PackageRuns,
    RepairChange,
    Scope,
    StepFailed,
    StoreChange,
    Uninstall,
    Verification,
)


class ModuleMachine:
    def __init__(self, connection: Connection, upstream: Callable[[], Upstream], *, check_mode: bool = False) -> None:
        self._connection, self._upstream, self._check_mode = connection, upstream, check_mode

    def observe(self, scope: Scope, planned: Sequence[PlannedFile] = ()) -> Facts:
        options = {**asdict(scope), "planned": planned, "rules": framework_rules()}
        result = self._connection.call("gpu_facts", options, check_mode=self._check_mode)
        _applied(result)
        return cast("Facts", result["ansible_facts"]["gpufleet"])

    def store(self, change: StoreChange) -> Applied:
        options = _options(change)
        return _applied(call_store(self._connection, self._upstream(), options, check_mode=change.dry_run))

    def packages(self, change: PackageChange) -> Applied:
        return self._with_repository("cuda_package", {}, change)

    def survey_driver(self, *, offers: bool) -> DriverHost:
        result = self._connection.call("_driver", {"step": "survey", "offers": offers}, check_mode=self._check_mode)
        _applied(result)
        return cast("DriverHost", result["host"])

    def driver_packages(self, change: DriverChange) -> Applied:
        return self._with_repository("_driver", {"step": "packages"}, change)

    def start_driver(self, change: DriverChange) -> Applied:
        options = _options(change, "repository_for", "repo_key")
        return self._call("_driver", {"step": "start", **options}, change.dry_run)

    def reboot(self) -> None:
        self._connection.reboot()

    def _with_repository(self, module: str, more: Mapping[str, Any], change: PackageChange | DriverChange) -> Applied:
        """A dry run cannot add the repository, so the module gets it as an option."""
        options, added = {**_options(change, "repository_for", "repo_key"), **more}, Applied()
        if change.repository_for:
            mirror = self._upstream().mirror
            repository = repository_options({"key_file": change.repo_key}, change.repository_for, mirror)
            access = {"mirror_access": mirror.access.to_option()}
            added = self._call("cuda_repository", {**repository, **access}, change.dry_run)
            options |= {"repository": repository, **access} if change.dry_run else {}
        start = time.monotonic()
        try:
            installed = self._call(module, options, change.dry_run)
        except StepFailed as failure:
            failure.applied = added
            raise
        if installed.changes and not change.dry_run:
            self._connection.say(f"{self._connection.host}: the packages took {time.monotonic() - start:.1f} s")
        return replace(
            installed,
            changes=[*added.changes, *installed.changes],
            notes=[*added.notes, *installed.notes],
            diffs=[*added.diffs, *installed.diffs],
        )

    def repair(self, change: RepairChange) -> Applied:
        options = _options(change, "replace_unmanaged", "platform")
        options["repairs"] = [self._repair_entry(repair, change) for repair in change.repairs]
        return self._call("gpu_repair", options, change.dry_run)

    def _repair_entry(self, repair: Repair, change: RepairChange) -> RepairEntry:
        wheels: list[WheelEntry] = []
        for project, version in repair.install.items():
            requirement, path, sha256 = f"{project}=={version}", None, None
            if change.platform and not change.dry_run:
                file, sha256 = self._upstream().downloads.wheel(
                    requirement, change.platform, repair.sources.get(project)
                )
                path = self._connection.send(file, sha256)
            wheels.append({"requirement": requirement, "path": path, "sha256": sha256})
        return {
            "path": repair.path,
            "site": repair.site,
            "wheels": wheels,
            "remove": repair.remove,
            "library_path": repair.library_path,
            "script": repair.script,
            "follows": repair.follows,
            "is_target": repair.is_target,
            "commands": repair.commands,
            "files": repair.files,
            "in_use": repair.in_use,
            "writes_in_place": repair.writes_in_place,
        }

    def uninstall(self, change: Uninstall) -> Applied:
        return self._call("gpu_uninstall", _options(change, "run", "state", "replace_unmanaged"), change.dry_run)

    def mount(self, root: str, noting: Sequence[Mounter] = (), *, with_recorded: bool = False, dry_run: bool) -> Mount:
        options = {"root": root, "mounters": noting, "with_recorded": with_recorded}
        result = self._connection.call("_mount", options, check_mode=dry_run)
        _applied(result)
        return cast("Mount", result["mount"])

    def folders(self, paths: Sequence[str]) -> list[FolderInUse]:
        result = self._connection.call("_folders", {"paths": paths}, check_mode=self._check_mode)
        _applied(result)
        return list(result["folders"])

    def deepspeed(self, setup: DeepSpeedSetup) -> Applied:
        return self._call("gpu_deepspeed", _options(setup), setup.dry_run)

    def verify(self, what: Verification) -> list[CheckEntry]:
        options = {item.name: getattr(what, item.name) for item in fields(what) if item.name != "facts"}
        if what.libraries is None:
            del options["libraries"]
        result = call_verify(self._connection, self._upstream(), options, what.facts, check_mode=self._check_mode)
        return list(result["checks"]) if "checks" in result else _applied(result).checks

    def run_packages(self, what: PackageRuns) -> list[CheckEntry]:
        options = {"timeout": what.timeout, "gpus": what.gpus, "busy_gpus": what.busy_gpus}
        return self._call("_workloads", {**options, "environments": self._runs_for(what)}, self._check_mode).checks

    def _runs_for(self, what: PackageRuns) -> list[EnvironmentRun]:
        return what_to_verify.environments(what.facts, what.named, only_named=False)

    def _call(self, module: str, options: Mapping[str, Any], dry_run: bool) -> Applied:
        return _applied(self._connection.call(module, options, check_mode=dry_run))


def _options(change: Change | DeepSpeedSetup, *left_out: str) -> dict[str, Any]:
    """The fields of a change are named as its module's options are."""
    return {item.name: getattr(change, item.name) for item in fields(change) if item.name not in ("dry_run", *left_out)}


def _applied(result: Result) -> Applied:
    diff = result.get("diff", []) if result.get("changed") else []
    applied = Applied(
        result.get("changes", []),
        result.get("notes", []),
        result.get("checks", []),
        diff if isinstance(diff, list) else [diff],
        result.get("prefixes", []),
        result.get("writable", True),
        result.get("reboot_reason"),
        result.get("replaces", []),
    )
    if result.get("failed"):
        raise StepFailed(
            reason_of(result),
            applied,
            is_busy=bool(result.get("busy")),
            is_read_only=bool(result.get("read_only")),
            has_lost_a_library=bool(result.get("lost_a_library")),
        )
    return applied
