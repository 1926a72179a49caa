"""Looks for other pins under which no host has an error, or else for two limits that rule that out.

The tables only say which releases are worth a trial. Each set that is offered has been resolved and diagnosed.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ...module_utils import _versions
from ...module_utils._nvidia.names import is_nvidia_wheel
from .._catalog.python_index import Release, Target
from .._catalog.resolver import UNKNOWN_VERSION, Unresolvable, parse_requirement
from .._knowledge.tables import table
from .._model.limits import limits_of
from .builds import Build, builds_of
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


def other_pins(check: PackageCheck, verdicts: Sequence[Verdict]) -> Advice:
    return _Search(check, verdicts).run()


def _name(text: str) -> str:
    return canonicalize_name(parse_requirement(text).name)


def _is_of_cuda(project: str) -> bool:
    return is_nvidia_wheel(project) or project == "cuda-toolkit"


class _Search:
    def __init__(self, check: PackageCheck, verdicts: Sequence[Verdict]) -> None:
        self._check, self._verdicts, self._kinds = check, verdicts, [verdict.kind for verdict in verdicts]
        indexes = dict.fromkeys(map(check.index_for, self._kinds))
        self._indexes = sorted(indexes, key=lambda index: _versions.parse(index.target.glibc))
        self._now = next(iter(check.releases.values())) if check.releases else self._each_alone()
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
        trials = 0
        for builds in sorted(filter(_share_cudnn, itertools.product(*self._builds.values())), key=_effort):
            if trials < _TRIALS and builds and not any(self._limits[build] for build in builds):
                trials += 1
                if advice := self._try(builds):
                    return advice
        return next(filter(None, map(self._clash, self._builds.values())), Advice())

    def _try(self, builds: Sequence[Build]) -> Advice | None:
        """NVIDIA's wheels come by an extra where they can. Else those are added that the findings ask for."""
        for pins in dict.fromkeys(
            tuple(it.requirement(with_wheels=wheels) for it in builds) for wheels in (True, False)
        ):
            added: list[str] = []
            for _ in range(3):
                try:
                    requirements, sets = self._resolved(builds, [*pins, *added])
                except Unresolvable:
                    break
                verdicts = [self._check.judge(sets[self._check.index_for(kind).target], kind) for kind in self._kinds]
                first = sets[self._indexes[0].target]
                errors = [problem for verdict in verdicts for problem in verdict.errors]
                if not errors:
                    return self._advice(requirements, first, verdicts)
                self._learn(builds, verdicts)
                asked = {
                    _name(text): text
                    for problem in errors
                    for text in problem.wheels
                    if re.match(r"[\w.-]+ *([<>=!~\[]|$)", text)
                }
                new = [text for name, text in asked.items() if name not in first and _is_of_cuda(name)]
                if not new or any(self._limits[build] for build in builds):
                    return None
                added += new
        return None

    def _resolved(
        self, builds: Sequence[Build], pins: Sequence[str]
    ) -> tuple[list[str], dict[Target, dict[str, Release]]]:
        """What is tied to a framework may move with it. The rest stays as it is."""
        changed = [build for build in builds if build.distance]
        replaced = {name for name in self._now if any(framework_of(name) == it.framework for it in builds)}
        replaced |= {*map(_name, pins), *(name for it in builds for name in it.parts if name in self._now)}
        moving = {
            name for it in changed for name in replaced if framework_of(name) == it.framework or name == it.framework
        }
        brought = {name for it in moving if it in self._now for name in required_names(self._now[it])}
        users = {name for name, it in self._now.items() if moving & set(required_names(it))}
        requirements = [*pins, *(text for build in changed for text in _companions(build, self._now))]
        replaced |= set(map(_name, requirements))
        for text in self._roots:
            name = _name(text)
            if name not in replaced and not (_is_of_cuda(name) and (changed or self._is_blamed(name))):
                requirements.append(with_specifier(text, "") if name in users | brought else text)
        stay = {name: it for name, it in self._now.items() if name not in replaced and not _is_of_cuda(name)}
        # The oldest glibc has the fewest wheels to choose from, so the others follow its choice.
        first = self._check.resolved(requirements, self._indexes[0], stay if len(self._indexes) == 1 else {})
        requirements = [pinned(text, first) for text in requirements]
        others = {index.target: self._check.resolved(requirements, index) for index in self._indexes[1:]}
        return requirements, {self._indexes[0].target: first, **others}

    def _is_blamed(self, project: str) -> bool:
        """Whether a framework names that wheel, so that it may choose the version."""
        frameworks = (it for it in self._now.values() if framework_of(it.project))
        return any(project in required_names(it, with_extras=True) for it in frameworks)

    def _advice(
        self, requirements: Sequence[str], releases: Mapping[str, Release], verdicts: Sequence[Verdict]
    ) -> Advice:
        before = {_name(text): parse_requirement(text) for text in self._roots}
        pins = []
        for text in requirements:
            name, old = _name(text), self._now.get(_name(text))
            is_moved = name in releases and (old is None or old.version != releases[name].version)
            has_new_extra = parse_requirement(text).extras - (before[name].extras if name in before else set())
            if name in releases and (is_moved or has_new_extra or self._check.wanted.folder is None):
                pins.append(text)
        kept = set(map(_name, requirements))
        drops = [
            name
            for name, it in before.items()
            if name not in kept
            and name in self._now
            and not (name in releases and it.specifier.contains(releases[name].version))
        ]
        return Advice(pins, drops, verdicts)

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
