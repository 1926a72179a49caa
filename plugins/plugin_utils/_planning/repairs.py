"""Which printed fixes a repair carries out, with which wheels, and whether that made things worse."""

from __future__ import annotations

import copy
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from ...module_utils._files import is_within
from ...module_utils._model.environment import NOT_PIPS, EnvironmentFacts, InstalledDistribution
from ...module_utils._model.facts import Facts
from .._catalog.python_wheels import WheelSource
from .._diagnosis import fixes
from .._diagnosis.commands import PlaybookTarget, command_for
from .._diagnosis.constraints import specifier_of
from .._diagnosis.consumers import title_of
from .._diagnosis.diagnose import diagnose
from .._diagnosis.finding import ERROR, INFO, Finding
from .._diagnosis.fixes import Fix, FixStep, LibraryPath, PipInstall, PipUninstall, RemoveRecord, Shell
from .._diagnosis.together import concerns, fixes_in_order
from .._knowledge.tables import components
from .wheel_choice import Index, NoWheelError, WheelChoice, named_by

_SCRIPTS = {"venv": "bin/activate", "uv": "bin/activate", "conda": "etc/conda/activate.d/gpufleet-cuda.sh"}


@dataclass
class Repair:
    path: str
    site: str | None = None
    install: dict[str, str] = field(default_factory=dict)  # project -> version
    sources: dict[str, WheelSource] = field(default_factory=dict)  # of all but NVIDIA's libraries
    remove: list[str] = field(default_factory=list)
    library_path: list[str] = field(default_factory=list)
    script: str | None = None  # the activation script that gets the library path
    notes: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.install or self.remove or self.library_path)


def is_repairable(fix: Fix) -> bool:
    """It takes only wheels and the library path. A variable that it ends with is left to the user."""
    own = [step for step in fix if not _sets_a_variable(step)]
    return bool(own) and all(
        isinstance(step, PipUninstall | RemoveRecord | LibraryPath)
        or (isinstance(step, PipInstall) and not step.from_source)
        for step in own
    )


def _sets_a_variable(step: FixStep) -> bool:
    if isinstance(step, LibraryPath):
        return not step.keeps_others
    return isinstance(step, Shell) and step.sets_variables


def is_library_wheel(project: str) -> bool:
    """These serve every Python, and a mirror may have them."""
    return re.sub("-cu[0-9]{2}$", "", project) in {component.wheel for component in components().values()}


@dataclass(frozen=True)
class RepairPlanner:
    environment: EnvironmentFacts
    facts: Facts
    index: Index
    target: PlaybookTarget
    has_own_variables: bool  # then an activation script has no say over the job
    may_fetch: bool  # to learn what a wheel depends on

    def plan(self, findings: Sequence[Finding]) -> Repair:
        """Each fix is carried out whole, or left alone with its command."""
        problems = [it for it in findings if it.severity != INFO and concerns(it, self.environment)]
        repair, left = Repair(self.environment["path"]), {}
        for fix in filter(is_repairable, fixes_in_order(it.fix for it in problems)):
            try:
                repair = self._with(fix, repair)
            except NoWheelError as reason:
                left[fix] = f" It cannot be repaired, since {reason}."
        repair.notes += self._overridden_pins(repair)
        if repair.library_path:
            repair.notes.append(
                f"The repair of {repair.path} reaches jobs that activate it. One that starts its python directly "
                f"needs: {command_for(fixes.library_path_with(repair.library_path), self.target)}"
            )
        repair.notes += [
            f"Left alone: {it.message}.{left.get(it.fix, '')}"
            + (f" Run: {command_for(it.fix, self.target)}" if it.fix else "")
            for it in problems
            if it.fix in left or not is_repairable(it.fix)
        ]
        return repair

    def _with(self, fix: Fix, earlier: Repair) -> Repair:
        repair = copy.deepcopy(earlier)
        for step in fix:
            if _sets_a_variable(step):
                repair.notes.append(f"Jobs in {repair.path} also need: {command_for((step,), self.target)}")
            elif isinstance(step, LibraryPath):
                if self.has_own_variables or self.environment["kind"] not in _SCRIPTS:
                    raise NoWheelError("no activation script sets that job's variables")
                repair.library_path += [folder for folder in step.folders if folder not in repair.library_path]
                repair.script = f"{repair.path}/{_SCRIPTS[self.environment['kind']]}"
            elif isinstance(step, PipUninstall):
                repair.site = self._site_of(step.projects)
                repair.remove += [project for project in step.projects if project not in repair.remove]
            elif isinstance(step, PipInstall):  # which also takes away every earlier record of its packages
                self._install(step, repair)
        return repair

    def _install(self, step: PipInstall, repair: Repair) -> None:
        installed = {name: it["version"] for name, it in self._installed().items() if name not in repair.remove}
        if step.with_dependencies and not self.may_fetch:
            named = [(canonicalize_name(it.name), str(it.specifier)) for it in named_by(step)]
            wheels = {str(name): its[2:] if re.fullmatch("==[^,]+", its) else "*" for name, its in named}
            wheels = {name: version for name, version in wheels.items() if installed.get(name) != version}
            repair.notes.append(f"The versions for {repair.path}, and what they depend on, are settled in a real run.")
        else:
            wheels = WheelChoice(step, installed | repair.install, self.environment, self.facts, self.index).wheels()
        repair.site = self._site_of(list(wheels))
        repair.install |= wheels
        source = WheelSource(self.environment.get("python_version", ""), step.index)
        repair.sources |= {project: source for project in wheels if not is_library_wheel(project)}

    def _installed(self) -> dict[str, InstalledDistribution]:
        return self.environment.get("installed", {})

    def _site_of(self, projects: Sequence[str]) -> str:
        """Only pip's files in the environment's own folder, which for the system's Python is under /usr/local."""
        own = [
            it
            for it in self.environment["sites"]
            if is_within(it, self.environment["path"]) and not is_within(it, "/usr/lib")
        ]
        own = [site for site in own if site.endswith("-packages")]
        for project in projects:
            package = self._installed().get(project)
            if package and package["installer"] in NOT_PIPS and package["site"] in own:
                raise NoWheelError(f"{project} belongs to {package['installer']}")
        homes = [it["site"] for it in map(self._installed().get, projects) if it]
        if not own or (homes and not set(homes) & set(own)):
            raise NoWheelError(f"its packages are not among pip's in {self.environment['path']}")
        return next(site for site in [*homes, *own] if site in own)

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


def findings_in(path: str, facts: Facts) -> list[Finding]:
    return [finding for finding in diagnose(facts) if finding.subject == path]


def new_errors(before: Sequence[Finding], after: Sequence[Finding]) -> list[Finding]:
    added = Counter(it.id for it in after if it.severity == ERROR) - Counter(
        it.id for it in before if it.severity == ERROR
    )
    return [finding for finding in after if finding.id in added and finding.severity == ERROR]
