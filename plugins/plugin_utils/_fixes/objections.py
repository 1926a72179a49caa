"""What speaks against a change of packages, although no rule of the diagnosis would report it afterwards."""

from collections.abc import Collection, Iterator

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts, FrameworkFacts, Pin
from ...module_utils._model.facts import Facts
from ...module_utils._nvidia.names import cuda_major_of
from .._model.consumers import title_of
from .._model.evidence import listed
from .known_releases import component_in, framework_of
from .outcome import Outcome, is_kept, versions_in
from .requirements import applies, is_over, is_unmet, pins_of
from .wanted import Wanted, stem_of


def objections(outcome: Outcome, environment: EnvironmentFacts, facts: Facts, unfit: Collection[str]) -> Iterator[str]:
    """`unfit` names the frameworks that have to be replaced anyway."""
    yield from _taken_from_a_framework(outcome, environment, unfit)
    yield from _broken_requirements(outcome, environment, facts)


def private_in(environment: EnvironmentFacts) -> set[str]:
    """The packages that did not come from a public index."""
    return {*environment["from_url"], *(name for name, version in versions_in(environment).items() if "+" in version)}


def from_elsewhere(wanted: Wanted, environment: EnvironmentFacts) -> Iterator[str]:
    """A public index has another build under that name, or a stranger's package. So it is not even asked for one."""
    versions = versions_in(environment)
    for project, step in wanted.packages.items():
        version = versions.get(project, "")
        stays = is_kept(step, version) and project not in wanted.removed
        if project in private_in(environment) and not (step.index or stays):
            source = (
                "is a build that the public index does not have" if "+" in version else "came from a URL or a folder"
            )
            yield f"{project} {version} {source}, so take the one that fits from the same place"


def needs(framework: FrameworkFacts, project: str) -> bool:
    """Whether this wheel is for the framework's CUDA, and the framework requires it or loads it."""
    used = {*(it["name"] for it in framework["requires"]), *(it.get("package") for it in framework["loads"].values())}
    return project in used and cuda_major_of(project) in (None, _versions.major(framework["built_with"]["cuda"]))


def _taken_from_a_framework(outcome: Outcome, environment: EnvironmentFacts, unfit: Collection[str]) -> Iterator[str]:
    """A wheel is lost if it is removed, or if the wheel for another CUDA is written over it."""
    moving = {*unfit, *map(framework_of, [*outcome.coming, *outcome.wanted.removed])}
    sharing = [row["packages"] for row in environment["clobbered"] if row["packages"].keys() & outcome.coming.keys()]
    for project in dict.fromkeys([*outcome.wanted.removed, *(it for packages in sharing for it in packages)]):
        users = [title_of(it) for it in environment["frameworks"] if it["name"] not in moving and needs(it, project)]
        twin = next((it for it in outcome.coming if it != project and stem_of(it) == stem_of(project)), None)
        others = [title_of(it) for it in environment["frameworks"] if twin and needs(it, twin)]
        if users and others:
            yield (
                f"{project}, for {listed(users)}, has the same files as {twin}, for {listed(others)}. They cannot "
                f"share an environment, so give {listed(users if len(users) <= len(others) else others)} another one"
            )
        elif users and project not in outcome.coming:
            yield f"{project} would be lost, and it is needed by {listed(users)}"


def requirements_in(environment: EnvironmentFacts) -> list[Pin]:
    """All of them, if the environment was named. Else those that concern the GPU."""
    versions = versions_in(environment)
    pins = [
        pin for name, it in environment["installed"].items() for pin in pins_of(name, it["version"], it["requires"])
    ]
    return [{**pin, "installed": versions.get(pin["requires"])} for pin in pins] or environment["pins"]


def _broken_requirements(outcome: Outcome, environment: EnvironmentFacts, facts: Facts) -> Iterator[str]:
    """The rules judge pins on frameworks. A library may be of a later minor than its pin, since it still works."""
    before = requirements_in(environment)
    unmet = {(it["package"], it["requires"], it["installed"]) for it in before if is_unmet(it)}
    for pin in outcome.pins_after(before, environment):
        name = pin["requires"]
        if name not in outcome.coming or framework_of(name) or (pin["package"], name, pin["installed"]) in unmet:
            continue
        if is_unmet(pin) and applies(pin["marker"], environment, facts) and not (component_in(name) and is_over(pin)):
            user = f"{pin['package']} {pin['version']}"
            yield f"it takes {name} {pin['installed']}, and {user} requires {name}{pin['specifier']}"
