"""Makes a fix last. A package is changed where it lies, and through the tool that manages its environment."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.environment import PIXI, POETRY, UV, EnvironmentFacts, Pin, Project
from ...module_utils._model.facts import Facts
from .._findings.finding import Finding
from .._findings.fixes import CondaInstall, CondaRemove, Fix, FixStep, PipInstall, PipUninstall, is_aimed_at
from .._model.consumers import key_of
from .._model.evidence import line, listed
from .outcome import versions_in
from .places import where_they_lie
from .projects.change import Dependency, NotEditableError, ProjectChange
from .requirements import applies, specifier_of

_LABEL = "keep"  # of the evidence that tells how to keep a fix, or what would undo it


class Managed(NamedTuple):
    fix: Fix
    notes: Sequence[str] = ()  # lines of evidence


def through_managers(findings: Sequence[Finding], facts: Facts) -> list[Finding]:
    """The last step of choosing."""
    environments = defaultdict(list)
    for environment in facts["environments"]:
        environments[environment["path"]].append(environment)
    done = []
    for finding in findings:
        its = next((it for it in environments[finding.subject] if finding.fix and concerns(finding, it)), None)
        fix, notes = through_manager(finding.fix, its, facts) if its else (None, ())
        done.append(finding if fix is None else replace(finding, fix=fix, evidence=[*finding.evidence, *notes]))
    return done


def concerns(finding: Finding, environment: EnvironmentFacts) -> bool:
    """One prefix may have packages for several Pythons."""
    its = finding.consumer.environment if finding.consumer else environment
    is_aimed = all(is_aimed_at(fix, environment) for fix in finding.candidates)
    return its is not None and key_of(its) == key_of(environment) and is_aimed


def notes_of(evidence: Sequence[str]) -> list[str]:
    start = line(_LABEL, "")
    return [it.removeprefix(start) for it in evidence if it.startswith(start)]


def through_manager(fix: Fix, environment: EnvironmentFacts, facts: Facts) -> Managed:
    fix, project, file = where_they_lie(fix, environment), environment["project"], environment["requirements_file"]
    if not any(_is_own(step, environment) for step in fix):
        return Managed(fix)
    if project is None:
        program = environment["conda"] or "conda"
        fix = tuple(replace(it, program=program) if isinstance(it, CondaInstall | CondaRemove) else it for it in fix)
        notes = list(_for_a_requirements_file(fix, file, environment, facts)) if file else []
        return Managed(fix, [line(_LABEL, note) for note in notes])
    try:
        fix, notes = _in_project(fix, project, environment, facts)
    except NotEditableError as error:
        notes = [f"{error}, so the project's next sync undoes this fix. To keep it, make the same change there."]
    except (GpuFleetError, AttributeError, TypeError):  # its file is not TOML, or a value has another type than it must
        notes = [f"The files of the project in {project['folder']} cannot be read, so its next sync may undo this fix."]
    return Managed(fix, [line(_LABEL, note) for note in notes])


def _is_own(step: FixStep, environment: EnvironmentFacts) -> bool:
    if isinstance(step, PipInstall | PipUninstall):
        return step.environment == environment["path"] and not step.target
    return isinstance(step, CondaInstall | CondaRemove) and step.environment == environment["path"]


def _in_project(fix: Fix, project: Project, environment: EnvironmentFacts, facts: Facts) -> tuple[Fix, list[str]]:
    """Removals come first, then the tool's commands, and then the steps that the lock does not know of."""
    from .projects import pixi, poetry, uv  # noqa: PLC0415 - slow to import, and most looks need none

    tools = {UV: uv.Uv, POETRY: poetry.Poetry, PIXI: pixi.Pixi}
    tool, state = tools[project["manager"]](environment, project, facts), _State(fix, environment, facts)
    change, first, last, notes = ProjectChange(), list[FixStep](), list[FixStep](), []
    for step in fix:
        if isinstance(step, CondaInstall) and project["manager"] == PIXI:
            change.conda_wanted += step.packages
            change.channels += step.channels
        elif isinstance(step, CondaRemove) and project["manager"] == PIXI:
            change.conda_dropped += step.packages
        elif isinstance(step, PipUninstall) and _is_own(step, environment):
            first.append(step)
            change.dropped += [name for name in step.projects if name not in state.named]
        elif not (isinstance(step, PipInstall) and _is_own(step, environment)):
            (last if any(_is_own(it, environment) for it in fix[: fix.index(step)]) else first).append(step)
        elif step.from_source or step.editable or not state.understands(step):
            last.append(step)
            notes.append(f"{tool.title} is not told of this build, so {tool.sync} may undo it.")
        else:
            wanted = state.wanted_by(step, change.conda_dropped)
            why = [
                state.what_undoes(it.name, tool.title, tool.sync)
                if it.overrides and not tool.can_override
                else tool.cannot_express(it)
                for it in wanted
            ]
            forced = list(itertools.compress(wanted, why))
            change.wanted += [it for it in wanted if it not in forced]
            notes += filter(None, why)
            locked = {it.name for it in wanted if it not in forced}
            rest = tuple(text for text in step.requirements if _name_in(text) not in locked)
            if rest and (step.reinstall or forced or state.removed & set(map(_name_in, rest))):
                last += tool.outside_the_lock(replace(step, requirements=rest))
    required = [name for name in change.dropped if state.pins_on(name, with_extras=False)]
    if tool.can_ban:
        change.banned = required
    else:
        notes += [state.what_undoes(name, tool.title, tool.sync) for name in required]
    return (*first, *tool.commands(change), *last), notes


def _name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


class _State:
    """What is installed, and what the fix does to it."""

    def __init__(self, fix: Fix, environment: EnvironmentFacts, facts: Facts) -> None:
        self._pins = [
            it for it in environment["pins"] if "extra" in it["marker"] or applies(it["marker"], environment, facts)
        ]
        self._versions = versions_in(environment)
        steps = [step for step in fix if isinstance(step, PipInstall) and self.understands(step)]
        self.named = {_name_in(text) for step in steps for text in step.requirements}
        self.removed = {name for step in fix if isinstance(step, PipUninstall) for name in step.projects}
        changing = {_name_in(text) for step in steps for text in step.requirements if self._changes(text, step)}
        self._leaving = changing | (self.removed - self.named)

    @staticmethod
    def understands(step: PipInstall) -> bool:
        try:
            return not any(Requirement(text).url for text in step.requirements)
        except InvalidRequirement:
            return False

    def _changes(self, text: str, step: PipInstall) -> bool:
        """False if it only holds the installed release, or installs that again."""
        requirement, installed = Requirement(text), self._versions.get(_name_in(text))
        if installed is None:
            return not step.reinstall
        exact = [it.version for it in requirement.specifier if it.operator == "=="]
        if step.reinstall:
            return bool(exact) and installed not in exact and not exact[0].endswith("*")
        return bool(requirement.extras) or not (exact and requirement.specifier.contains(installed, prereleases=True))

    def wanted_by(self, step: PipInstall, also: Sequence[str] = ()) -> list[Dependency]:
        """A release that is only held is listed if another requirement is open, and could otherwise move it."""
        is_open = step.with_dependencies and any("==" not in text for text in step.requirements)
        found = []
        for text in step.requirements:
            requirement, name = Requirement(text), _name_in(text)
            if self._changes(text, step) or name in also or (is_open and not step.reinstall):
                # With no specifier, the tools would keep the one that the project has.
                specifier = str(requirement.specifier) or (">=0" if name in self._versions else "")
                wish = specifier_of(text)
                clashes = any(not (specifier_of(it["specifier"]) & wish).is_satisfiable() for it in self.pins_on(name))
                found.append(
                    Dependency(
                        name,
                        specifier,
                        tuple(sorted(requirement.extras)),
                        step.index,
                        upgrade=step.upgrade and "==" not in specifier,
                        overrides=clashes and not step.with_dependencies,
                        is_brought=bool(self.pins_on(name, with_extras=False)),
                    )
                )
        return found

    def pins_on(self, name: str, *, with_extras: bool = True) -> list[Pin]:
        """Of the packages that stay. The chosen extras are not recorded, so one counts if what is installed fits."""
        pins = [it for it in self._pins if it["requires"] == name and it["package"] not in self._leaving]
        return [
            it
            for it in pins
            if "extra" not in it["marker"]
            or (with_extras and specifier_of(it["specifier"]).allows(it["installed"] or ""))
        ]

    def what_undoes(self, name: str, tool: str, sync: str) -> str:
        users = listed(f"{it['package']} {it['version']}" for it in self.pins_on(name))
        return (
            f"{tool} cannot override what {users} requires of {name}, so the next {sync} undoes that part. "
            "Run the fix again after it, or move to a release that agrees."
        )


def _for_a_requirements_file(fix: Fix, file: str, environment: EnvironmentFacts, facts: Facts) -> Iterator[str]:
    state, own = _State(fix, environment, facts), [step for step in fix if _is_own(step, environment)]
    steps = [step for step in own if isinstance(step, PipInstall) and state.understands(step)]
    wanted = [it for step in steps for it in state.wanted_by(step)]
    lines = [f"--extra-index-url {it.index}" for it in wanted if it.index]
    lines += [
        it.name + (f"[{','.join(it.extras)}]" if it.extras else "") + it.specifier for it in wanted if not it.overrides
    ]
    if lines:
        text = " and ".join(dict.fromkeys(lines))
        yield f"To keep it, put this in {file}, in place of any line for the same package: {text}"
    if gone := sorted(state.removed - state.named):
        yield f"To keep it, take {listed(gone)} out of {file}, if it is there."
    yield from (state.what_undoes(it.name, file, "pip install -r") for it in wanted if it.overrides)
