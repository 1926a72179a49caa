"""The packages that a wanted state would put into an environment, as far as our tables tell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...module_utils._model.environment import EnvironmentFacts, Pin
from ...module_utils._model.facts import Facts
from .._findings.fixes import PipInstall
from .known_releases import build_of, component_in, framework_of, frameworks, likely_version, wheels_of
from .requirements import clauses_of, is_exact, is_over, name_of, pins_in_force, pins_of, specifier_of
from .wanted import Wanted

NO_INDEX = "no package index was asked"


class NoFixError(Exception):
    """Says why a wanted state cannot be had, in a clause."""


class Coming(NamedTuple):
    """A package that would be written."""

    version: str | None  # None if only an installer could tell
    requires: Sequence[str] = ()
    files: Sequence[str] | None = None  # None if they are not known
    label: str | None = None  # of the build, such as cu126


@dataclass(frozen=True)
class Outcome:
    wanted: Wanted  # with all that has to be said to an installer, and with exact versions if an index was asked
    coming: Mapping[str, Coming] = field(default_factory=dict)
    untried: str | None = None  # why these releases are only a guess

    def pins_after(self, pins: Sequence[Pin], environment: EnvironmentFacts) -> list[Pin]:
        versions = {**versions_in(environment), **dict.fromkeys(self.wanted.removed)}
        versions |= {project: it.version for project, it in self.coming.items()}
        staying = [
            pin for pin in pins if pin["package"] not in self.coming and pin["package"] not in self.wanted.removed
        ]
        new = [pin for name, it in self.coming.items() for pin in pins_of(name, it.version or "", it.requires)]
        return [{**pin, "installed": versions.get(pin["requires"], pin["installed"])} for pin in [*staying, *new]]


def versions_in(environment: EnvironmentFacts) -> dict[str, str]:
    """Of an environment that was not named, the facts have only the packages that concern the GPU."""
    return {
        **{it["package"]: it["version"] for it in environment["frameworks"]},
        **{it["package"]: it["version"] for it in environment["gpu_packages"]},
        **{it["requires"]: it["installed"] for it in environment["pins"] if it["installed"]},
        **{it["package"]: it["version"] for it in environment["pins"]},
        **{it["package"]: it["version"] for it in environment["extensions"]},
        **{it["name"]: it["version"] for it in environment["packages"] if it["origin"] == "pip"},
        **{name: it["version"] for name, it in environment["installed"].items()},
    }


def label_in(step: PipInstall) -> str | None:
    found = re.search(r"[+/](cu[0-9]{3}|cpu)$", step.index or step.requirements[0])
    return found[1] if found else None


def is_kept(step: PipInstall, installed: str | None) -> bool:
    """Whether an installer would find nothing to do."""
    requirement = step.requirements[0]
    is_the_same_build = "+" not in requirement or requirement.endswith(f"=={installed}")
    may_stay = not (step.reinstall or step.upgrade) and is_the_same_build
    return bool(installed) and may_stay and specifier_of(requirement).allows(str(installed))


def by_the_tables(wanted: Wanted, environment: EnvironmentFacts, facts: Facts, untried: str = NO_INDEX) -> Outcome:
    wanted = with_overrides_kept(wanted, environment, facts)
    installed = {name: it for name, it in versions_in(environment).items() if name not in wanted.removed}
    coming: dict[str, Coming] = {}
    # What is asked for without dependencies is installed last, and so has the last word.
    for project, step in sorted(wanted.packages.items(), key=lambda item: not item[1].with_dependencies):
        if step.with_dependencies and framework_of(project):
            coming |= _framework(step, installed, environment)
        elif step.with_dependencies or project in coming or not is_kept(step, installed.get(project)):
            coming[project] = Coming(_version_for(step, environment), label=label_in(step))
    return Outcome(wanted, coming, untried if wanted.packages else None)


def _version_for(step: PipInstall, environment: EnvironmentFacts) -> str | None:
    (requirement,), python = step.requirements, environment["python_version"].rstrip("t")
    return clauses_of(requirement)[0][1] if is_exact(requirement) else likely_version(requirement, python)


def _framework(
    step: PipInstall, installed: Mapping[str, str], environment: EnvironmentFacts
) -> Iterator[tuple[str, Coming]]:
    requirement = step.requirements[0]
    name, start = str(framework_of(name_of(requirement))), re.split("[=<>!]", requirement)[0]
    row: Mapping[str, str] = next((it for it in frameworks()[name]["builds"] if it["install"] == start), {})
    project = row.get("package", name_of(requirement))  # jax[cuda12] brings jax-cuda12-plugin
    if is_kept(step, installed.get(project)):
        return
    present = installed.get(name_of(requirement))
    version = present if is_kept(step, present) else _version_for(step, environment)
    build = version and build_of(name, project, version, label_in(step))
    requires = list(wheels_of(name, build)) if build and (name == "torch" or "[" in requirement) else []
    yield project, Coming(version, requires, label=label_in(step))
    for wheel in requires:
        if name_of(wheel) not in installed or not specifier_of(wheel).allows(installed[name_of(wheel)]):
            yield name_of(wheel), Coming(likely_version(wheel, ""))


def with_overrides_kept(wanted: Wanted, environment: EnvironmentFacts, facts: Facts) -> Wanted:
    """An installer that follows dependencies puts every pinned library back, so an earlier override is made again."""
    lead = next((step for step in wanted.packages.values() if step.with_dependencies), None)
    changing = {*wanted.packages, *wanted.removed}
    if lead is None or all(component_in(it) for it, step in wanted.packages.items() if step.with_dependencies):
        return wanted
    kept = [
        f"{pin['requires']}=={pin['installed']}"
        for pin in pins_in_force(environment, facts)
        if component_in(pin["requires"]) and is_over(pin) and not {pin["package"], pin["requires"]} & changing
    ]
    return wanted.with_fix((PipInstall(lead.environment, lead.pip, tuple(kept)),)) if kept else wanted


def with_frameworks_held(step: PipInstall, wanted: Wanted, environment: EnvironmentFacts) -> PipInstall:
    """Names the framework that a package requires, which an installer could otherwise replace to suit that package."""
    named = set(map(name_of, step.requirements))
    required = {pin["requires"] for pin in environment["pins"] if pin["package"] in named}
    required |= {it["base"]["package"] for it in environment["extensions"] if it["package"] in named and it["base"]}
    held = [
        wanted.packages[it["package"]].requirements[0]
        if it["package"] in wanted.packages
        else f"{it['package']}=={it['version']}"
        for it in environment["frameworks"]
        if it["package"] in required - named and it["name"] not in named and it["package"] not in wanted.removed
    ]
    return replace(step, requirements=(*step.requirements, *held)) if step.with_dependencies else step
