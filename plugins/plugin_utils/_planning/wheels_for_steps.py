"""The exact wheels that a pip command would bring into an environment, worked out without running anything there."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...module_utils._model.environment import EnvironmentFacts
from .._catalog.environment_index import OwnIndexError
from .._catalog.python_index import PythonIndex, Release
from .._catalog.resolver import Unresolvable, resolve
from .._findings.fixes import Fix, PipInstall
from .._fixes.objections import private_in
from .repairs import NotRepairable


class ChosenWheel(NamedTuple):
    version: str
    index_url: str | None


def wheels_for(
    step: PipInstall,
    fix: Fix,
    environment: EnvironmentFacts,
    index: Callable[[], PythonIndex],
    removed: Collection[str],
    chosen: Mapping[str, str],
) -> dict[str, ChosenWheel]:
    """`step` is one of `fix`. `removed` and `chosen` are what the repair's earlier steps remove and install."""
    named = _named_by(step)
    installed = {
        name: Release(name, it["version"], tuple(it["requires"]))
        for name, it in environment["installed"].items()
        if name not in removed
    }
    installed |= {name: Release(name, version) for name, version in chosen.items()}
    installed = {name: it for name, it in installed.items() if not (step.reinstall and name in named)}
    try:
        if step.with_dependencies:
            versions = _resolved(step, fix, installed, private_in(environment) & installed.keys(), index())
        else:
            versions = {name: _alone(name, it, step, installed.get(name), index()) for name, it in named.items()}
    except OwnIndexError as error:
        raise NotRepairable(str(error)) from error
    new = {name: it for name, it in versions.items() if name not in installed or installed[name].version != it}
    return {name: ChosenWheel(version, step.index if name in named else None) for name, version in new.items()}


def _named_by(step: PipInstall) -> dict[str, Requirement]:
    """Names come from a host, and must not become a path or an address for the controller."""
    try:
        requirements = list(map(Requirement, step.requirements))
    except InvalidRequirement as error:
        raise NotRepairable(f"pip would not understand {' '.join(step.requirements)}") from error
    if any(it.url for it in requirements):
        raise NotRepairable("it names an address")
    return {canonicalize_name(it.name): it for it in requirements}


def _alone(name: str, wanted: Requirement, step: PipInstall, present: Release | None, index: PythonIndex) -> str:
    if present and not step.upgrade and wanted.specifier.contains(present.version, prereleases=True):
        return present.version
    versions = [it.version for it in index.published(name, step.index) if it.wheel and not it.is_yanked]
    version = next(iter(wanted.specifier.filter(versions)), None)
    if version is None:
        raise NotRepairable(f"pip's index has no wheel of {name}{wanted.specifier} that fits this environment")
    return version


def _resolved(
    step: PipInstall, fix: Fix, installed: Mapping[str, Release], private: set[str], index: PythonIndex
) -> dict[str, str]:
    """A command that was split by folders is still one choice, so its other parts hold their packages in place."""
    named = _named_by(step)
    others = [it for it in fix if isinstance(it, PipInstall) and it.with_dependencies and it.target != step.target]
    try:
        releases = resolve(
            step.requirements,
            index,
            installed=installed,
            constraints=[f"{name}{it.specifier}" for other in others for name, it in _named_by(other).items()],
            indexes=dict.fromkeys(named, step.index) if step.index else {},
            upgrade=list(named) if step.upgrade else (),
            private=private,
        )
    except Unresolvable as error:
        raise NotRepairable(f"{str(error)[0].lower()}{str(error)[1:].rstrip('.')}") from error
    return {name: release.version for name, release in releases.items()}
