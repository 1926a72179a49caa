"""Chooses the releases that pip would install for a list of requirements. resolvelib does the search."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ...module_utils._errors import GpuFleetError
from .index_client import CONNECTIONS
from .python_index import Published, PythonIndex, Release

UNKNOWN_VERSION = "0+unknown"  # of a source tree or a repository, which only a build would tell
_ROUNDS = 20_000
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Unresolvable(GpuFleetError):
    """No set of releases satisfies the requirements. The message names those that clash, and who has each."""


def resolve(
    requirements: Sequence[str],
    index: PythonIndex,
    *,
    installed: Mapping[str, Release] = _NOTHING,
    overrides: Mapping[str, str | None] = _NOTHING,
    constraints: Sequence[str] = (),
    indexes: Mapping[str, str] = _NOTHING,
    upgrade: Collection[str] = (),
    private: Collection[str] = (),
    sources: bool = False,
    prereleases: bool = False,
) -> dict[str, Release]:
    """Every release that the requirements need, by project.

    `installed` releases need no index. As with pip, each stays unless it is in `upgrade` or a chosen release rules it
    out. `overrides` has, by project, a specifier that replaces what any package requires of it, or None to leave it
    out. `constraints` limit a project without bringing it in.
    `indexes` has the index to take a project from. No other index is asked for a `private` project, since it could have
    a stranger's package of that name. With `sources`, a release that would have to be built may be chosen.
    It has no wheel, and what it requires stays unknown.
    """
    try:
        import resolvelib  # noqa: PLC0415 - slow to import
    except ImportError:
        raise GpuFleetError("This Python lacks resolvelib. Install the collection's requirements.txt.") from None

    markers = index.target.markers()
    limits = [need for text in constraints for need in _needs(parse_requirement(text), markers) if not need.extra]
    roots = [need for text in requirements for need in _needs(parse_requirement(text), markers)]
    provider: Any = _Provider(
        index,
        {canonicalize_name(project): release for project, release in installed.items()},
        {
            canonicalize_name(it): None if text is None else parse_requirement(f"{it}{text}").specifier
            for it, text in overrides.items()
        },
        limits,
        {canonicalize_name(project): url for project, url in indexes.items()},
        set(map(canonicalize_name, upgrade)),
        set(map(canonicalize_name, private)) - set(map(canonicalize_name, indexes)),
        list(dict.fromkeys(need.project for need in roots)),
        sources,
        prereleases or None,
    )
    try:
        provider.fetch_ahead(roots)
        result = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(roots, max_rounds=_ROUNDS)
    except resolvelib.ResolutionImpossible as error:
        raise Unresolvable(provider.explain(error.causes)) from None
    except resolvelib.ResolutionTooDeep:
        raise Unresolvable("The search for versions that go together takes too long. Pin more of them.") from None
    return {name: candidate.release for name, candidate in sorted(result.mapping.items()) if not candidate.extra}


@functools.cache
def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        cause = str(error).splitlines()[0]
        raise GpuFleetError(f"{text!r} is not a requirement: {cause}. Write it as torch==2.5.1.") from None


@dataclass(frozen=True)
class _Need:
    """A requirement of a project, or of one of its extras. To the search, an extra is a project of its own."""

    project: str
    extra: str
    specifier: SpecifierSet
    url: str | None = None
    exactly: Release | None = None  # an extra needs the very release that it belongs to

    def allows(self, release: Release) -> bool:
        if self.exactly:
            return release == self.exactly
        try:
            return release.version == UNKNOWN_VERSION or self.specifier.contains(release.version, prereleases=True)
        except InvalidVersion:
            return not self.specifier

    def __str__(self) -> str:
        return f"{self.project} @ {self.url}" if self.url else f"{self.project}{self.specifier}"


@dataclass(frozen=True)
class _Candidate:
    project: str
    extra: str
    release: Release
    url: str | None = None


def applies(requirement: Requirement, markers: Mapping[str, str], extra: str = "") -> bool:
    try:
        return not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})
    except (KeyError, ValueError) as error:
        raise GpuFleetError(f"The marker in '{requirement}' has no meaning ({error}). Correct it.") from None


def _needs(requirement: Requirement, markers: Mapping[str, str], extra: str = "") -> list[_Need]:
    if not applies(requirement, markers, extra):
        return []
    project, extras = canonicalize_name(requirement.name), sorted(map(canonicalize_name, requirement.extras))
    return [_Need(project, name, requirement.specifier, requirement.url) for name in ("", *extras)]


def _is_exact(need: _Need) -> bool:
    pins = (it.operator in ("==", "===") and not it.version.endswith("*") for it in need.specifier)
    return bool(need.url or need.exactly) or any(pins)


@dataclass
class _Provider:
    """resolvelib calls the methods from `identify` to `get_dependencies`, with arguments by these names."""

    index: PythonIndex
    installed: Mapping[str, Release]
    overrides: Mapping[str, SpecifierSet | None]
    constraints: Sequence[_Need]
    indexes: Mapping[str, str]
    upgrade: Collection[str]
    private: Collection[str]
    requested: list[str]
    sources: bool
    prereleases: bool | None
    _fetched: set[str] = field(default_factory=set)

    def identify(self, requirement_or_candidate: _Need | _Candidate) -> str:
        project, extra = requirement_or_candidate.project, requirement_or_candidate.extra
        return f"{project}[{extra}]" if extra else project

    def narrow_requirement_selection(self, identifiers: Iterable[str], **_: Any) -> Iterable[str]:
        return identifiers

    def get_preference(
        self, identifier: str, information: Mapping[str, Iterable[Any]], backtrack_causes: Sequence[Any] = (), **_: Any
    ) -> tuple[bool, bool, int, str]:
        """As in pip: first what leaves no choice, then what has just clashed, then the user's order."""
        project = identifier.partition("[")[0]
        clashed = {it.project for cause in backtrack_causes for it in (cause.requirement, cause.parent) if it}
        place = self.requested.index(project) if project in self.requested else len(self.requested)
        is_exact = any(_is_exact(it.requirement) for it in information[identifier])
        return not is_exact, project not in clashed, place, identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterable[_Need]],
        incompatibilities: Mapping[str, Iterable[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        needs = list(requirements[identifier])
        project, extra = needs[0].project, needs[0].extra
        if extra and project in requirements:
            needs += requirements[project]
        refused = {candidate.release for candidate in incompatibilities[identifier]}
        url = next((need.url for need in needs if need.url), None)
        return lambda: (_Candidate(project, extra, it, url) for it in self._releases(needs) if it not in refused)

    def is_satisfied_by(self, requirement: _Need, candidate: _Candidate) -> bool:
        is_from_its_url = not requirement.url or candidate.url or candidate.project in self.installed
        return bool(is_from_its_url) and requirement.allows(candidate.release)

    def get_dependencies(self, candidate: _Candidate) -> list[_Need]:
        release, needs = candidate.release, []
        if candidate.extra:
            needs.append(_Need(candidate.project, "", SpecifierSet(), exactly=release))
        markers = self.index.target.markers()
        for line in release.requires:
            try:
                requirement = parse_requirement(line)
            except GpuFleetError:
                continue  # old releases have lines that only old pips could read
            if not candidate.extra or not _needs(requirement, markers):
                needs += filter(None, map(self._overridden, _needs(requirement, markers, candidate.extra)))
        self.fetch_ahead(needs)
        return needs

    def _overridden(self, need: _Need) -> _Need | None:
        if need.project not in self.overrides:
            return need
        specifier = self.overrides[need.project]
        return None if specifier is None else replace(need, specifier=specifier, url=None)

    def fetch_ahead(self, needs: Sequence[_Need]) -> None:
        """The search asks for one project after another. This fetches their pages and metadata side by side."""
        new = {it.project: it for it in needs if it.project not in self._fetched and it.project not in self.installed}
        self._fetched.update(new)
        if len(new) > 1:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                for need in new.values():
                    pool.submit(next, self._releases([need]), None)  # an error comes again when the search asks

    def _releases(self, needs: Sequence[_Need]) -> Iterator[Release]:
        """Those that satisfy all the needs, the preferred one first. The index is asked only when it must be."""
        project = needs[0].project
        needs = [*needs, *(limit for limit in self.constraints if limit.project == project)]
        return (it for it in self._offered(project, needs) if all(need.allows(it) for need in needs))

    def _offered(self, project: str, needs: Sequence[_Need]) -> Iterator[Release]:
        kept = self.installed.get(project)
        exact = next((need.exactly for need in needs if need.exactly), None)
        url = next((need.url for need in needs if need.url), None)
        if project in self.private:
            yield from filter(None, [kept])
            return
        if exact or url:
            yield from filter(None, [exact or kept or self._at(project, url or "")])
            return
        is_upgraded = project in self.upgrade
        if kept and not is_upgraded:
            yield kept
        for published in self._published(project, needs):
            if kept and is_upgraded and Version(published.version) <= Version(kept.version):
                is_upgraded = False
                yield kept
            if not kept or published.version != kept.version:
                release = self.index.release(project, published.version, self.indexes.get(project))
                if self.index.target.has_python(release.requires_python):
                    yield release
        if kept and is_upgraded:
            yield kept

    def _at(self, project: str, url: str) -> Release | None:
        if url.partition("#")[0].partition("?")[0].endswith(".whl"):
            return self.index.release_at(url)
        return Release(project, UNKNOWN_VERSION) if self.sources else None

    def _published(self, project: str, needs: Sequence[_Need]) -> list[Published]:
        specifier = functools.reduce(SpecifierSet.__and__, (need.specifier for need in needs))
        takes_yanked = any(map(_is_exact, needs))
        published = self.index.published(project, self.indexes.get(project))
        usable = {
            it.version: it for it in published if (it.wheel or self.sources) and (takes_yanked or not it.is_yanked)
        }
        allowed = [usable[version] for version in specifier.filter(usable, self.prereleases)]
        # A source seems to require nothing, so going back to an older one would hide every clash.
        return [it for it in allowed if it.wheel or it is allowed[0]]

    def explain(self, causes: Sequence[Any]) -> str:
        clashes = []
        for project in dict.fromkeys(cause.requirement.project for cause in causes):
            who: dict[str, dict[str, str]] = {}  # by what is required; of each package only its first release
            for need, parent in ((it.requirement, it.parent) for it in causes if it.requirement.project == project):
                name = f"{parent.project} {parent.release.version} requires" if parent else "you ask for"
                text = f"{project}=={need.exactly.version}" if need.exactly else str(need)
                who.setdefault(parent.project if parent else text, {}).setdefault(name, text)
            said = [" ".join(next(iter(releases.items()))) for releases in who.values()]
            needs = [it.requirement for it in causes if it.requirement.project == project]
            limits = [it for it in self.constraints if it.project == project and self._narrows(it, needs)]
            said += [f"a constraint says {limit}" for limit in limits]
            clashes.append(f"{', and '.join(said)}{self._what_exists(project, len(said))}")
        return f"No set of versions satisfies the requirements: {'; '.join(clashes)}."

    def _narrows(self, limit: _Need, needs: Sequence[_Need]) -> bool:
        """Whether the constraint rules out a release that one of the needs could have had."""
        return any(not limit.allows(it) for need in set(needs) for it in self._allowed_by(need))

    def _allowed_by(self, need: _Need) -> Iterator[Release]:
        if need.url or need.exactly or need.project in self.private:
            return filter(need.allows, self._offered(need.project, [need]))
        listed = (Release(need.project, it.version) for it in self._published(need.project, [need]))
        return filter(need.allows, filter(None, [self.installed.get(need.project), *listed]))

    def _what_exists(self, project: str, requirements: int) -> str:
        if project in self.private:
            return f", but the installed {project} is not the index's build"
        if requirements > 1:
            return ""
        target, versions = self.index.target, self.index.versions(project, self.indexes.get(project))
        offered = f"only other versions, from {versions[-1]} to {versions[0]}," if versions else "no wheel of it"
        return (
            f", but the index has {offered} for Python {target.python}, {target.architecture} and glibc {target.glibc}"
        )
