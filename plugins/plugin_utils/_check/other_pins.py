"""Looks for other pins under which no host has an error, or else for two limits that rule that out.

The tables only say which releases are worth a trial. Each set that is offered has been resolved and diagnosed.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ...module_utils import _versions
from ...module_utils._nvidia.names import is_cuda_package
from .._catalog.python_index import Release, Target
from .._catalog.resolver import UNKNOWN_VERSION, Unresolvable, parse_requirement
from .._knowledge.tables import table
from .._model.limits import limits_of
from .builds import Build, builds_of, is_of_cuda
from .packages import PackageCheck
from .verdicts import HostKind, Verdict
from .wanted import pinned, with_specifier
from .wheel_files import framework_of, required_names

_TRIALS = 8
_SIDES = {"driver-too-old": "driver", "ptx-too-new": "driver", "gpu-unsupported": "gpu"}


class Limit(NamedTuple):
    """What one kind of host has against a build."""

    kind: int  # its place among the verdicts
    side: str  # driver, gpu or glibc
    says: str


@dataclass
class Advice:
    pins: list[str] = field(default_factory=list)  # they replace or join the requirements
    drops: list[str] = field(default_factory=list)  # the requirements that must go
    verdicts: Sequence[Verdict] = ()  # with those pins
    clash: list[tuple[HostKind, str]] = field(default_factory=list)
    framework: str = ""  # the one that the clash is about


class _Trial(NamedTuple):
    requirements: Sequence[str]
    releases: Mapping[str, Release]
    verdicts: Sequence[Verdict]

    @property
    def lacking(self) -> list[str]:
        """NVIDIA's wheels that the fixes of its errors would add."""
        texts = [text for verdict in self.verdicts for problem in verdict.errors for text in problem.wheels]
        asked = {_name(text): text for text in texts if is_of_cuda(text)}
        return [text for name, text in asked.items() if name not in self.releases]


def other_pins(check: PackageCheck, verdicts: Sequence[Verdict]) -> Advice:
    return _Search(check, verdicts).run()


def _name(text: str) -> str:
    return canonicalize_name(parse_requirement(text).name)


def _is_a_library(project: str) -> bool:
    """Whether it is one of the wheels that CUDA consists of, and not a tool such as nvidia-ml-py."""
    return project == "cuda-toolkit" or (
        is_of_cuda(project) and is_cuda_package(re.sub("^nvidia-(?!cuda)", "", project))
    )


class _Search:
    def __init__(self, check: PackageCheck, verdicts: Sequence[Verdict]) -> None:
        self._check, self._verdicts, self._kinds = check, verdicts, [verdict.kind for verdict in verdicts]
        indexes = dict.fromkeys(map(check.index_for, self._kinds))
        self._indexes = sorted(indexes, key=lambda index: _versions.parse(index.target.glibc))
        self._target_now = next((it.target for it in self._indexes if it.target in check.releases), None)
        self._now = check.releases[self._target_now] if self._target_now else self._each_alone()
        self._sets_now = [check.releases.get(index.target, self._now) for index in self._indexes]
        self._trials: dict[tuple[str, ...], _Trial | None] = {}
        self._roots = self._requirements()
        self._builds = builds_of(self._now, self._indexes[-1], check.wanted.constraints)
        self._limits = {build: list(self._foreseen(build)) for builds in self._builds.values() for build in builds}
        for builds in self._builds.values():
            self._prefer_machine_code(builds)
        self._learn([build for builds in self._builds.values() for build in builds if not build.distance], verdicts)

    def _each_alone(self) -> dict[str, Release]:
        """Where the requirements clash, the search starts from what each would give by itself."""
        releases: dict[str, Release] = {}
        for text in self._check.wanted.requirements:
            if framework_of(_name(text)) or _name(text) == "jax":
                try:
                    releases.update(self._check.resolved([text], self._indexes[-1]))
                except Unresolvable:
                    continue
        return releases

    def _requirements(self) -> list[str]:
        """For a lock file, the packages that no other one requires."""
        if not self._check.wanted.locked:
            return [text for text in self._check.wanted.requirements if text not in self._check.unknown]
        required = {name for release in self._now.values() for name in required_names(release)}
        tops = [
            it for it in self._now.values() if it.project not in required and it.wheel and it.version != UNKNOWN_VERSION
        ]
        return [f"{it.project}=={it.version}" for it in tops]

    def _foreseen(self, build: Build) -> Iterator[Limit]:
        for number, kind in enumerate(self._kinds):
            limits, index = limits_of(kind.facts), self._check.index_for(kind)
            for text in limits.obstacles(build.cuda):
                yield Limit(number, "driver" if limits.driver_needed(build.cuda) else "gpu", f"{build}: {text}")
            if build.version not in index.versions(build.package):
                target = index.target
                yield Limit(number, "glibc", f"{build} has no wheel for {target.architecture} and glibc {target.glibc}")

    def _prefer_machine_code(self, builds: Sequence[Build]) -> None:
        """A build for an older CUDA than the GPU's is left out, unless it is the user's own or there is no other."""
        for number, kind in enumerate(self._kinds):
            older = [build for build in builds if limits_of(kind.facts).is_newer_than(build.cuda)]
            for build in older if len(older) < len(builds) else ():
                if build.distance:
                    gpu = kind.facts["gpus"][-1]["name"]
                    self._limits[build].append(
                        Limit(number, "gpu", f"{build} uses CUDA {build.cuda}, which is older than the {gpu}")
                    )

    def _learn(self, tried: Sequence[Build], verdicts: Sequence[Verdict]) -> None:
        for build, (number, verdict) in itertools.product(tried, enumerate(verdicts)):
            is_judged = build.version in verdict.packages.values()  # an open requirement may give another version
            for problem in verdict.errors:
                if problem.framework == build.framework and problem.id in _SIDES and is_judged:
                    self._limits[build].insert(0, Limit(number, _SIDES[problem.id], problem.message))

    def run(self) -> Advice:
        if not any(verdict.errors for verdict in self._verdicts):
            return self._for_the_gpu()
        trials = 0
        for builds in sorted(filter(_share_cudnn, itertools.product(*self._builds.values())), key=_effort):
            if trials < _TRIALS and builds and not any(self._limits[build] for build in builds):
                trials += 1
                if advice := self._try(builds):
                    return advice
        return next(filter(None, map(self._clash, self._builds.values())), Advice())

    def _for_the_gpu(self) -> Advice:
        """For a framework that is built for the CPU, each host's diagnosis has proposed another build."""
        for pins in dict.fromkeys(verdict.builds_for_the_gpu for verdict in self._verdicts):
            trial = self._trial((), pins) if pins else None
            if trial and not any(verdict.errors or verdict.builds_for_the_gpu for verdict in trial.verdicts):
                return self._advice(trial)
        return Advice()

    def _try(self, builds: Sequence[Build]) -> Advice | None:
        """First as the user has NVIDIA's wheels, then with the extras that bring them, and last without those."""
        as_it_is = [build.requirement(with_wheels=build.has_wheels) for build in builds]
        with_extras, without = ([build.requirement(with_wheels=it) for build in builds] for it in (True, False))
        for pins, additions in ((as_it_is, 0), (with_extras, 2), (as_it_is, 2), (without, 2)):
            trial = self._trial(builds, tuple(pins))
            for _ in range(additions):
                if trial and trial.lacking:
                    pins = [*pins, *trial.lacking]  # noqa: PLW2901
                    trial = self._trial(builds, tuple(pins))
            if trial and not any(verdict.errors for verdict in trial.verdicts):
                return self._advice(trial)
            if any(self._limits[build] for build in builds):
                break
        return None

    def _trial(self, builds: Sequence[Build], pins: tuple[str, ...]) -> _Trial | None:
        if pins not in self._trials:
            self._trials[pins] = None
            with contextlib.suppress(Unresolvable):
                requirements, sets = self._resolved(builds, pins)
                verdicts = [self._check.judge(sets[self._check.index_for(it).target], it) for it in self._kinds]
                self._trials[pins] = _Trial(requirements, sets[self._indexes[0].target], verdicts)
                self._learn(builds, verdicts)
        return self._trials[pins]

    def _resolved(
        self, builds: Sequence[Build], pins: Sequence[str]
    ) -> tuple[list[str], dict[Target, dict[str, Release]]]:
        """What is tied to a framework may move with it. The rest stays as it is."""
        changed = [build for build in builds if build.distance]
        requirements = [*pins, *(text for build in changed for text in _companions(build, self._now))]
        replaced = {*map(_name, requirements), *(it for it in self._now if any(b.replaces(it) for b in builds))}
        moving = {name for name in self._now if any(build.replaces(name) for build in changed)}
        tied = {name for it in moving for name in required_names(self._now[it])}
        tied |= {name for name, it in self._now.items() if moving & set(required_names(it))}
        frameworks = [it for it in self._now.values() if framework_of(it.project)]
        theirs = {name for it in frameworks for name in required_names(it, with_extras=True) if is_of_cuda(name)}
        for text in self._roots:
            # A frozen list has NVIDIA's wheels too, and the frameworks must choose those again.
            if not (_name(text) in replaced | theirs or (changed and _is_a_library(_name(text)))):
                requirements.append(with_specifier(text, "") if _name(text) in tied else text)
        stay = {name: it for name, it in self._now.items() if name not in replaced and not is_of_cuda(name)}
        # The oldest glibc has the fewest wheels to choose from, so the others follow its choice.
        oldest, *others = self._indexes
        first = self._check.resolved(requirements, oldest, stay if oldest.target == self._target_now else {})
        requirements = [pinned(text, first) for text in requirements]
        return requirements, {
            oldest.target: first,
            **{it.target: self._check.resolved(requirements, it) for it in others},
        }

    def _advice(self, trial: _Trial) -> Advice:
        before, after = {_name(text): parse_requirement(text) for text in self._roots}, trial.releases

        def is_news(text: str) -> bool:
            name = _name(text)
            extras = parse_requirement(text).extras - (before[name].extras if name in before else set())
            is_moved = any(name not in it or it[name].version != after[name].version for it in self._sets_now)
            return bool(extras) or is_moved or self._check.wanted.folder is None

        kept = set(map(_name, trial.requirements))
        drops = [
            name
            for name, requirement in before.items()
            if name not in kept and name in self._now and not (self._check.wanted.locked and is_of_cuda(name))
            if name not in after or after[name].version not in requirement.specifier
        ]
        return Advice([it for it in trial.requirements if _name(it) in after and is_news(it)], drops, trial.verdicts)

    def _clash(self, builds: Sequence[Build]) -> Advice | None:
        """If every build meets a limit, then somewhere one limit hands over to another."""
        if not all(self._limits[build] for build in builds):
            return None
        ordered = sorted(builds, key=lambda it: (_versions.major(it.cuda), _versions.parse(it.version)), reverse=True)
        newer = self._limits[ordered[0]]
        for build in ordered[1:]:
            older = self._limits[build]
            lasting = [it for it in older if any(it[:2] == other[:2] for other in newer)]
            if not lasting:
                clash = [(self._kinds[limit.kind], limit.says) for limit in (newer[0], older[0])]
                return Advice(clash=clash, framework=table("frameworks")["frameworks"][build.framework]["title"])
            newer = lasting
        title = table("frameworks")["frameworks"][ordered[0].framework]["title"]
        return Advice(clash=[(self._kinds[newer[0].kind], newer[0].says)], framework=title)


def _effort(builds: Sequence[Build]) -> tuple[int, int]:
    return sum(bool(build.distance) for build in builds), sum(abs(build.distance) for build in builds)


def _share_cudnn(builds: Sequence[Build]) -> bool:
    """The wheels of cuDNN all have the same files, so a framework that pins one decides for the others."""
    for pinning, other in itertools.permutations((build for build in builds if build.cudnn), 2):
        has, needs = _versions.parse(pinning.cudnn), _versions.parse(other.cudnn)
        if pinning.pins_cudnn and (
            has[0] != needs[0] or has < needs or _versions.major(pinning.cuda) != _versions.major(other.cuda)
        ):
            return False
    return True


def _companions(build: Build, now: Mapping[str, Release]) -> Iterator[str]:
    """torchaudio no longer says which torch it is for, so its metadata alone would keep the newest."""
    release = _versions.parse(build.version)[:2]
    for name, known in table("extensions").items():
        follows = known.get("follows_torch")
        if build.framework == "torch" and name in now and follows and release <= _versions.parse(follows["until"]):
            yield f"{name}=={follows['major']}.{release[1] + follows['offset']}.*"
