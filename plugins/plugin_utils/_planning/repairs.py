"""Which printed fixes a repair carries out, and with which wheels and commands."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...module_utils._model.changes import ToolCommand
from ...module_utils._model.environment import NOT_PIPS, POETRY, UV, EnvironmentFacts
from ...module_utils._system.files import is_within
from .._catalog.python_wheels import WheelSource, is_library_wheel
from .._findings import fixes
from .._findings.commands import PlaybookTarget, command_for, conda_words
from .._findings.finding import INFO, Finding
from .._findings.fixes import (
    CondaInstall,
    CondaRemove,
    Fix,
    FixStep,
    LibraryPath,
    PipInstall,
    PipUninstall,
    ProjectCommand,
    RemoveRecord,
    Shell,
)
from .._fixes.choose import fixes_in_order
from .._fixes.managers import concerns, notes_of
from .._fixes.places import site_for
from .._fixes.requirements import specifier_of
from .._model.consumers import title_of

if TYPE_CHECKING:
    from .._catalog.python_index import PythonIndex

_SCRIPTS = {"venv": "bin/activate", "uv": "bin/activate", "conda": "etc/conda/activate.d/gpufleet-cuda.sh"}


class NotRepairable(Exception):
    """Its text is a clause that can follow "since"."""


@dataclass
class Repair:
    """What changes in one site folder of an environment."""

    path: str
    site: str | None = None
    install: dict[str, str] = field(default_factory=dict)  # project -> version
    sources: dict[str, WheelSource] = field(default_factory=dict)  # of all but NVIDIA's libraries
    remove: list[str] = field(default_factory=list)
    library_path: list[str] = field(default_factory=list)
    script: str | None = None  # the activation script that gets the library path
    follows: str | None = None  # the environment's last repair, or "" for none
    # RepairEntry describes the rest.
    is_target: bool = False
    commands: list[ToolCommand] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    in_use: list[str] = field(default_factory=list)
    writes_in_place: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.install or self.remove or self.library_path or self.commands)


@dataclass
class RepairPlan:
    own: Repair
    in_targets: dict[str, Repair] = field(default_factory=dict)  # by the folder on PYTHONPATH
    cures: list[Finding] = field(default_factory=list)  # those that must be gone afterwards
    notes: list[str] = field(default_factory=list)

    @property
    def repairs(self) -> list[Repair]:
        return [it for it in (self.own, *self.in_targets.values()) if not it.is_empty]


def is_repairable(fix: Fix, path: str) -> bool:
    """Whether the fix stays within that environment. Setting any variable but its library path is left to the user."""

    def is_within_it(step: FixStep) -> bool:
        if isinstance(step, PipInstall | PipUninstall | CondaInstall | CondaRemove | ProjectCommand):
            return step.environment == path and not (isinstance(step, PipInstall) and step.from_source)
        return isinstance(step, RemoveRecord | LibraryPath)

    own = [step for step in fix if not _sets_a_variable(step)]
    return bool(own) and all(map(is_within_it, own))


def _sets_a_variable(step: FixStep) -> bool:
    if isinstance(step, LibraryPath):
        return not step.keeps_others
    return isinstance(step, Shell) and step.sets_variables


@dataclass(frozen=True)
class RepairPlanner:
    environment: EnvironmentFacts
    index: Callable[[], PythonIndex]
    target: PlaybookTarget
    has_own_variables: bool  # if so, the activation script does not affect the workload

    def plan(self, findings: Sequence[Finding]) -> RepairPlan:
        """Each fix is carried out whole, or left alone with its command."""
        path = self.environment["path"]
        problems = [it for it in findings if it.severity != INFO and concerns(it, self.environment)]
        problems = [it for it in problems if it.id != "change-unfinished"]  # the job fixes that first
        plan, left = RepairPlan(Repair(path, follows=self.environment["repairs"]["last_run"] or "")), {}
        for fix in fixes_in_order(it.fix for it in problems):
            try:
                if is_repairable(fix, path):
                    plan = self._with(fix, plan)
                else:
                    left[fix] = ""
            except NotRepairable as reason:
                left[fix] = f" It cannot be repaired, since {reason}."
        taken = [it for it in problems if it.fix and it.fix not in left]
        plan.cures = [it for it in taken if not any(map(_sets_a_variable, it.fix))]
        plan.notes += dict.fromkeys(note for it in taken for note in notes_of(it.evidence))
        plan.notes += self._overridden_pins(plan.own)
        if plan.own.library_path:
            plan.notes.append(
                f"The repair of {path} reaches jobs that activate it. One that starts its python directly "
                f"needs: {command_for(fixes.library_path_with(plan.own.library_path), self.target)}"
            )
        plan.notes += [
            f"Left alone: {it.message}.{left.get(it.fix, '')}"
            + (f" Run: {command_for(it.fix, self.target)}" if it.fix else "")
            for it in problems
            if it.fix in left or not it.fix
        ]
        return plan

    def _with(self, fix: Fix, earlier: RepairPlan) -> RepairPlan:
        plan = copy.deepcopy(earlier)
        own = plan.own
        for step in fix:
            if _sets_a_variable(step):
                plan.notes.append(f"Jobs in {own.path} also need: {command_for((step,), self.target)}")
            elif isinstance(step, LibraryPath):
                if self.has_own_variables or self.environment["kind"] not in _SCRIPTS:
                    raise NotRepairable("no activation script sets that job's variables")
                own.library_path += [folder for folder in step.folders if folder not in own.library_path]
                own.script = f"{own.path}/{_SCRIPTS[self.environment['kind']]}"
            elif isinstance(step, ProjectCommand | CondaInstall | CondaRemove):
                self._add_command(step, own)
            elif isinstance(step, PipUninstall):
                for project in step.projects:
                    repair = self._repair_for(project, plan, fix)
                    repair.remove += [] if project in repair.remove else [project]
            elif isinstance(step, PipInstall):  # which also takes away every earlier record of its packages
                self._install(step, fix, plan)
        return plan

    def _add_command(self, step: ProjectCommand | CondaInstall | CondaRemove, repair: Repair) -> None:
        environment, project = self.environment, self.environment["project"]
        if isinstance(step, ProjectCommand):
            words, variables = list(step.words), dict(it.split("=", 1) for it in step.variables)
        else:
            words, variables = [*conda_words(step), "--yes"], {}
        if project:
            repair.files = [*project["manifests"], project["lock"]]
            repair.writes_in_place = project["manager"] == POETRY
        if project and project["manager"] == UV:  # or uv could change another environment, or make this one anew
            variables["UV_PROJECT_ENVIRONMENT"] = environment["path"]
            variables["UV_PYTHON"] = environment["python"] or environment["path"]
        repair.site = repair.site or next(iter(self._own_sites()), None)
        repair.in_use = [it["package"] for it in environment["gpu_packages"]]
        repair.commands.append({"words": words, "env": variables, "shown": str(command_for((step,), self.target))})

    def _install(self, step: PipInstall, fix: Fix, plan: RepairPlan) -> None:
        from .wheels_for_steps import wheels_for  # noqa: PLC0415 - a doctor that only reads needs no resolver

        removed = {project for it in plan.repairs for project in it.remove}
        chosen = {project: version for it in plan.repairs for project, version in it.install.items()}
        for project, (version, index) in wheels_for(step, fix, self.environment, self.index, removed, chosen).items():
            repair = self._repair_for(project, plan, fix)
            repair.install[project] = version
            if not is_library_wheel(project):
                repair.sources[project] = WheelSource(self.environment["python_version"], index)

    def _repair_for(self, project: str, plan: RepairPlan, fix: Fix) -> Repair:
        """The repair of the folder in which the package lies, or is to lie."""
        other, path = site_for(project, self.environment), plan.own.path
        if other and other["parent"]:
            raise NotRepairable(f"{project} lies in {other['parent']['path']}, which is another environment")
        if other:
            return plan.in_targets.setdefault(
                other["folder"], Repair(path, other["folder"], is_target=True, follows=plan.own.follows)
            )
        own, package = self._own_sites(), self.environment["installed"].get(project)
        is_released = any(isinstance(step, CondaRemove) for step in fix)  # conda lets go of it first
        if package and package["installer"] in NOT_PIPS and package["site"] in own and not is_released:
            raise NotRepairable(f"{project} belongs to {package['installer']}")
        sites = self.environment["sites"]
        if not own or (package and package["site"] in sites[: sites.index(own[0])]):
            raise NotRepairable(f"its packages are not among pip's in {path}")
        plan.own.site = package["site"] if package and package["site"] in own else plan.own.site or own[0]
        return plan.own

    def _own_sites(self) -> list[str]:
        """The site folders that are the environment's own and pip's: /usr/local for the system's Python."""
        sites = [it for it in self.environment["sites"] if is_within(it, self.environment["path"])]
        return [it for it in sites if it.endswith("-packages") and not is_within(it, "/usr/lib")]

    def _overridden_pins(self, repair: Repair) -> Iterator[str]:
        for framework in (it for it in self.environment["frameworks"] if it["package"] not in repair.install):
            for item in framework["requires"]:
                version = repair.install.get(item["name"])
                if version and not item["optional"] and not specifier_of(item["specifier"]).allows(version):
                    yield (
                        f"{item['name']} {version} in {repair.path} overrides the pin {item['specifier']} of "
                        f"{title_of(framework)}, which accepts a later minor at run time. pip check will say so, and "
                        f"installing {framework['name']} again brings the old one back."
                    )
