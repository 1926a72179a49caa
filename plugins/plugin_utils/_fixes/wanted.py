"""A fix as the state that it wants: a version for each project, and a library path. It becomes steps at the end."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils import _versions
from .._findings.fixes import (
    CondaInstall,
    CondaRemove,
    Fix,
    FixStep,
    InstallComponents,
    LibraryPath,
    PipInstall,
    PipUninstall,
    RemoveRecord,
)
from .requirements import floor_of, name_of, specifier_of

CONDA, PATH = "conda's solver", "LD_LIBRARY_PATH"
Part = str | FixStep  # the piece of the state that a step sets: a project, a component, one of those two, or itself


@dataclass(frozen=True)
class Wanted:
    """Each step in the mappings names one thing. A later wish for a thing takes the place of an earlier one."""

    packages: Mapping[str, PipInstall] = field(default_factory=dict)
    removed: Mapping[str, PipUninstall] = field(default_factory=dict)
    in_conda: Mapping[str, CondaInstall] = field(default_factory=dict)
    components: Mapping[str, InstallComponents] = field(default_factory=dict)  # by name and major
    in_front: tuple[str, ...] = ()  # of the library path
    off_path: tuple[str, ...] = ()
    actions: Fix = ()  # steps that set no such state, such as making a link

    def with_fix(self, fix: Fix) -> "Wanted":
        wanted = self
        for step in _singles(fix):
            wanted = wanted._with(step)
        return wanted

    def _with(self, step: FixStep) -> "Wanted":
        match step:
            case PipInstall():
                project = project_of(step)
                # A package that had to be written again still has to be, whatever version it then gets.
                again = project in self.packages and self.packages[project].reinstall and not step.with_dependencies
                return replace(
                    self, packages={**self.packages, project: replace(step, reinstall=step.reinstall or again)}
                )
            case PipUninstall():
                staying = {project: it for project, it in self.packages.items() if project not in step.projects}
                return replace(self, packages=staying, removed={**self.removed, step.projects[0]: step})
            case CondaInstall():
                return replace(self, in_conda={**self.in_conda, conda_name_of(step.packages[0]): step})
            case InstallComponents():
                return replace(self, components={**self.components, _slot_of(step): step})
            case LibraryPath():
                in_front = (*self.in_front, *(step.folders if step.keeps_others else ()))
                in_front = tuple(dict.fromkeys(it for it in in_front if it not in step.without))
                return replace(self, in_front=in_front, off_path=tuple(dict.fromkeys(self.off_path + step.without)))
        return replace(self, actions=tuple(dict.fromkeys([*self.actions, step])))

    @property
    def follows_dependencies(self) -> bool:
        return any(step.with_dependencies for step in self.packages.values())

    def library_path(self, entries: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.in_front, *(it for it in entries if it not in self.off_path)]))

    def steps(self, parts: Collection[Part], entries: Sequence[str]) -> Fix:
        """The steps for these parts of the state. `entries` are those of the job's library path today.

        Removals come first, since they delete shared files. What overrides a pin follows what would restore it.
        """

        def of(steps: Iterable[FixStep]) -> list[FixStep]:
            return _joined(step for step in steps if part_of(step) in parts)

        installs = sorted(self.packages.values(), key=lambda step: (step.from_source, not step.with_dependencies))
        # In separate commands, conda's solver may drop the first request to satisfy the second.
        channels = tuple(dict.fromkeys(it for step in self.in_conda.values() for it in step.channels))
        in_conda = [replace(step, channels=channels) for step in self.in_conda.values()]
        actions = of(self.actions)
        forgetting = [step for step in actions if isinstance(step, CondaRemove | RemoveRecord)]
        path = LibraryPath(self.in_front)
        if set(self.off_path) & set(entries):
            path = LibraryPath(self.library_path(entries), False, tuple(it for it in self.off_path if it in entries))
        return (
            *forgetting,
            *of([*self.removed.values(), *in_conda, *installs, *self.components.values()]),
            *(step for step in actions if step not in forgetting),
            *([path] if PATH in parts and (path.folders or path.without) else []),
        )


def project_of(step: PipInstall) -> str:
    """For an editable package, this is its folder."""
    return step.requirements[0] if step.editable else name_of(step.requirements[0])


def conda_name_of(request: str) -> str:
    return re.split("[=<>!]", request)[0]


def stem_of(project: str) -> str:
    """The name that a library's builds for several CUDAs have in common."""
    return re.sub(r"-cu(da)?[0-9]{2}x?\b", "", project)


def parts_of(fix: Fix) -> set[Part]:
    return set(map(part_of, _singles(fix)))


def part_of(step: FixStep) -> Part:
    match step:
        case PipInstall():
            return stem_of(project_of(step))
        case PipUninstall():
            return stem_of(step.projects[0])
        case CondaInstall() | CondaRemove():
            return CONDA
        case InstallComponents():
            return _slot_of(step)
        case LibraryPath():
            return PATH
    return step


def _slot_of(step: InstallComponents) -> str:
    """A host has one version of each major of a component."""
    request = step.requests[0]
    return f"{name_of(request)} {_versions.dotted(floor_of(specifier_of(request))[:1]) or f'for CUDA {step.cuda}'}"


def _singles(fix: Fix) -> Iterator[FixStep]:
    """One step for each thing that these steps name."""
    for step in fix:
        yield from [_naming(step, (name,)) for name in names_in(step)] or [step]


def _joined(singles: Iterable[FixStep]) -> list[FixStep]:
    """Makes one step of those that differ only in what they name."""
    names: dict[FixStep, tuple[str, ...]] = defaultdict(tuple)
    for step in singles:
        is_alone = isinstance(step, PipInstall) and step.editable  # --editable takes one folder
        names[step if is_alone else _naming(step, ())] += names_in(step)
    return [_naming(step, its) for step, its in names.items()]


def names_in(step: FixStep) -> tuple[str, ...]:
    match step:
        case PipInstall(requirements=names) | PipUninstall(projects=names):
            return names
        case CondaInstall(packages=names) | InstallComponents(requests=names):
            return names
    return ()


def _naming(step: FixStep, names: tuple[str, ...]) -> FixStep:
    match step:
        case PipInstall():
            return replace(step, requirements=names)
        case PipUninstall():
            return replace(step, projects=names)
        case CondaInstall():
            return replace(step, packages=names)
        case InstallComponents():
            return replace(step, requests=names)
    return step
