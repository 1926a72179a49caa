"""The packages that a wanted state would put into an environment, as the package index and the resolver tell."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from packaging.requirements import Requirement

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from .._catalog.python_index import IndexUnreachable, PythonIndex, Release
from .._catalog.resolver import Unresolvable, resolve
from .._findings.fixes import PipInstall
from .known_releases import component_in, framework_of
from .objections import private_in, requirements_in
from .outcome import Coming, NoFixError, Outcome, by_the_tables, is_kept, label_in, with_overrides_kept
from .requirements import applies, is_exact, is_unmet, name_of
from .wanted import Wanted


def by_the_index(
    wanted: Wanted, environment: EnvironmentFacts, facts: Facts, index_for: Callable[[EnvironmentFacts], PythonIndex]
) -> Outcome:
    """Falls back on the tables if an index does not answer, and says so."""
    own = next((step.index for step in wanted.packages.values() if step.index), None)
    try:
        index = index_for(environment)
        if own and index.settings.no_index:
            return by_the_tables(wanted, environment, facts, "pip is set to ask no index")
        return _Resolution(with_overrides_kept(wanted, environment, facts), environment, facts, index).outcome()
    except Unresolvable as error:
        raise NoFixError(str(error).partition(": ")[2].rstrip(".") or str(error)) from error
    except IndexUnreachable:
        return by_the_tables(wanted, environment, facts, f"{own or 'the package index'} could not be reached")
    except GpuFleetError as error:
        return by_the_tables(wanted, environment, facts, f"the package index was of no help: {str(error).rstrip('.')}")


class _Resolution:
    def __init__(self, wanted: Wanted, environment: EnvironmentFacts, facts: Facts, index: PythonIndex) -> None:
        self._wanted, self._environment, self._index = wanted, environment, index
        self._installed = {
            name: Release(name, it["version"], tuple(it["requires"]))
            for name, it in environment["installed"].items()
            if name not in wanted.removed
        }
        # What the packages that stay require of others, and have today.
        self._limits = [
            pin["requires"] + pin["specifier"]
            for pin in requirements_in(environment)
            if pin["package"] not in {*wanted.packages, *wanted.removed} and applies(pin["marker"], environment, facts)
            if pin["requires"] in wanted.packages or not is_unmet(pin)
        ]

    def outcome(self) -> Outcome:
        wishes = {it: step for it, step in self._wanted.packages.items() if not step.from_source}
        alone = {project: self._alone(project, step) for project, step in wishes.items() if not step.with_dependencies}
        releases = self._with_dependencies({it: step for it, step in wishes.items() if step.with_dependencies}, alone)
        releases = {**releases, **alone}
        new = {name: it for name, it in releases.items() if it.wheel}
        coming = {name: self._coming(it, wishes.get(name)) for name, it in new.items()}
        return Outcome(self._exact(releases, new), coming)

    def _alone(self, project: str, step: PipInstall) -> Release:
        """The newest release that is allowed, and if there is one, that all other packages accept."""
        present = self._installed.get(project)
        if present and is_kept(step, present.version):
            return present
        allowed = Requirement(step.requirements[0]).specifier
        published = self._index.published(project, step.index)
        takes_yanked = is_exact(step.requirements[0])
        versions = list(
            allowed.filter(it.version for it in published if it.wheel and (takes_yanked or not it.is_yanked))
        )
        if not versions:
            raise NoFixError(f"the package index has no wheel of {step.requirements[0]} for this Python and system")
        limits = [Requirement(it).specifier for it in self._limits if name_of(it) == project]
        accepted = [
            version for version in versions if all(limit.contains(version, prereleases=True) for limit in limits)
        ]
        return self._index.release(project, [*accepted, *versions][0], step.index)

    def _with_dependencies(self, wishes: Mapping[str, PipInstall], alone: Mapping[str, Release]) -> dict[str, Release]:
        moving = set(map(framework_of, wishes))
        held = [
            f"{it['package']}=={self._installed[it['package']].version}"
            for it in self._environment["frameworks"]
            if it["package"] in self._installed and it["name"] not in moving
        ]

        def resolved(limits: list[str]) -> dict[str, Release]:
            return resolve(
                [step.requirements[0] for step in wishes.values()],
                self._index,
                installed={**self._installed, **alone},
                overrides={project: f"=={it.version}" for project, it in alone.items()},
                constraints=[*held, *(it for it in limits if name_of(it) not in alone)],
                indexes={project: step.index for project, step in wishes.items() if step.index},
                upgrade=[project for project, step in wishes.items() if step.upgrade],
                private=private_in(self._environment) - self._wanted.removed.keys(),
            )

        try:
            return resolved(self._limits)
        except Unresolvable:
            return resolved([])  # the simulation then shows which other packages have to move too

    def _coming(self, release: Release, step: PipInstall | None) -> Coming:
        """The list of files tells whether a release has the library that is missing."""
        extensions = {it["package"] for it in self._environment["extensions"] if it["shipped_for"]}
        is_asked = step and (component_in(release.project) or release.project in extensions)
        label = release.version.partition("+")[2] or (label_in(step) if step else None)
        return Coming(release.version, release.requires, self._index.files(release) if is_asked else None, label)

    def _exact(self, releases: Mapping[str, Release], new: Mapping[str, Release]) -> Wanted:
        """Names the releases that were tried, of what was wished for and of the installed packages that change."""
        packages = dict(self._wanted.packages)
        for project, step in packages.items():
            if project in releases:
                extras = Requirement(step.requirements[0]).extras
                start = f"{project}[{','.join(sorted(extras))}]" if extras else project
                packages[project] = replace(
                    step, requirements=(f"{start}=={releases[project].version}",), upgrade=False
                )
        lead = next((step for step in packages.values() if step.with_dependencies and not step.index), None)
        # A framework pins what it brings, and a project's lock does so for every package.
        if lead and not (any(map(framework_of, self._wanted.packages)) or self._environment["project"]):
            changing = [it for name, it in new.items() if name in self._installed and name not in packages]
            packages |= {it.project: replace(lead, requirements=(f"{it.project}=={it.version}",)) for it in changing}
        return replace(self._wanted, packages=packages)
