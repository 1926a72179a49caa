"""Judges a set of Python packages for kinds of host: it resolves them, lays out their files, and runs the diagnosis."""

from __future__ import annotations

import dataclasses
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...module_utils._errors import GpuFleetError
from ...module_utils._facts.gather import gather
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts
from ...module_utils._store.store import Store
from ...module_utils._system.files import is_within
from .._catalog.python_index import PythonIndex, Release, Target
from .._catalog.resolver import Unresolvable, parse_requirement, resolve
from .._diagnosis.diagnose import diagnose
from .._findings.finding import ERROR, OF_EVERY_GPU_JOB
from .._knowledge.tables import framework_rules
from .._model.gpu_packages import is_for_gpu, packages_in
from .._run_cache import RunCache
from .host_files import lay_out_host
from .requirements_files import NEEDS_A_BUILD
from .root import Root
from .stand_ins import Layer, StandInView
from .verdicts import NOT_INSTALLABLE, HostKind, Problem, Verdict
from .wanted import Wanted, pinned
from .wheel_files import ENVIRONMENT, Environment, Wheels, is_for_gpus, site_of

_TIMEOUT = 30


class PackageCheck:
    """One file or list of requirements, with all that has been fetched for it."""

    def __init__(self, wanted: Wanted, python: str, variables: Mapping[str, str], scratch: Path) -> None:
        self.wanted, self._python, self._variables, self._scratch = wanted, python, variables, scratch
        self._cache, self._wheels = RunCache(scratch / "index"), Wheels()
        self._indexes: dict[Target, PythonIndex] = {}
        self._environments: dict[tuple[object, ...], Environment] = {}
        self._seen: dict[tuple[Environment, str], Facts] = {}
        self.releases: dict[Target, dict[str, Release]] = {}  # as the requirements stand, where they can be installed
        self.unknown: list[str] = []  # the requirements whose project is not on the index

    @property
    def bytes_fetched(self) -> int:
        return sum(index.client.bytes_fetched for index in self._indexes.values())

    def index_for(self, kind: HostKind) -> PythonIndex:
        system = kind.facts["os"]
        target = Target(self._python, system["architecture"], system["glibc"] or "2.0")
        if target not in self._indexes:
            self._indexes[target] = PythonIndex(target, self.wanted.settings(target), self._cache, _TIMEOUT)
        return self._indexes[target]

    def verdicts(self, kinds: Sequence[HostKind]) -> list[Verdict]:
        refusals: dict[Target, Problem] = {}
        for index in dict.fromkeys(map(self.index_for, kinds)):
            try:
                self.releases[index.target] = self._as_wanted(index)
            except Unresolvable as error:
                refusals[index.target] = Problem(NOT_INSTALLABLE, ERROR, str(error).rstrip("."))
        targets = [self.index_for(kind).target for kind in kinds]
        return [
            Verdict(kind, [refusals[target]]) if target in refusals else self.judge(self.releases[target], kind)
            for kind, target in zip(kinds, targets, strict=True)
        ]

    def _as_wanted(self, index: PythonIndex) -> dict[str, Release]:
        if self.wanted.locked:
            return self.wanted.locked(index)
        try:
            return self.resolved(self.wanted.requirements, index)
        except Unresolvable:
            if not self._find_unknown(index):
                raise
        return self.resolved(self.wanted.requirements, index)

    def _find_unknown(self, index: PythonIndex) -> bool:
        """A private package need not stop the check of the others. A typing error or a wrong index must."""
        requirements = {text: parse_requirement(text) for text in self.wanted.requirements}
        unknown = [text for text, it in requirements.items() if not (it.url or index.links(it.name))]
        for text in unknown:
            name = requirements[text].name
            if (
                self.wanted.folder is None
                or len(unknown) == len(requirements)
                or is_for_gpus(Release(name.lower(), "0"))
            ):
                raise GpuFleetError(
                    f"The package index has no project {name}. Check the name, and the index and its login in pip's or "
                    "uv's settings. Name an image with its tag, as in NAME:latest."
                )
        self.unknown = unknown
        return bool(unknown)

    def resolved(
        self, requirements: Sequence[str], index: PythonIndex, preferred: Mapping[str, Release] | None = None
    ) -> dict[str, Release]:
        return resolve(
            [text for text in requirements if text not in self.unknown],
            index,
            installed=preferred or {},
            overrides=self.wanted.overrides_for(index.target),
            constraints=self.wanted.constraints,
            sources=True,
            prereleases=self.wanted.prereleases,
        )

    def typed_pins(self) -> list[str]:
        """Typed requirements with the versions that were checked, if those are the same on every host."""
        pins = {tuple(pinned(text, it) for text in self.wanted.requirements) for it in self.releases.values()}
        return list(pins.pop()) if len(pins) == 1 and self.wanted.folder is None else []

    def judge(self, releases: Mapping[str, Release], kind: HostKind) -> Verdict:
        environment = self._environment(releases, self.index_for(kind))
        facts = self._facts(environment, kind.facts)
        (found,) = facts["environments"]
        packages = packages_in(found)
        uses_gpu = any(is_for_gpu(package, found) for package in packages)
        problems = [
            self._reworded(Problem.of(finding))
            for finding in diagnose(facts)
            if is_within(finding.subject, ENVIRONMENT) or (uses_gpu and finding.id in OF_EVERY_GPU_JOB)
        ]
        not_judged = {
            **self.wanted.not_judged,
            **dict.fromkeys(self.unknown, "it is not on the package index"),
            **{name: NEEDS_A_BUILD for name, release in releases.items() if release.wheel is None},
            **environment.not_judged,
        }
        versions = {
            package.name: package.version
            for package in packages
            if package.framework or not package.parts[0]["is_brought"]
        }
        return Verdict(kind if uses_gpu else dataclasses.replace(kind, problems=()), problems, versions, not_judged)

    def _environment(self, releases: Mapping[str, Release], index: PythonIndex) -> Environment:
        key = (index.target.architecture, *sorted(release.wheel.url for release in releases.values() if release.wheel))
        if key not in self._environments:
            layer = Layer(Path(tempfile.mkdtemp(dir=self._scratch)), index.target.architecture)
            self._environments[key] = self._wheels.lay_out(layer, releases, index)
        return self._environments[key]

    def _facts(self, environment: Environment, host: Facts) -> Facts:
        """The host's facts, as they would be with the environment installed."""
        key = (environment, repr({**host, "gpus": bool(host["gpus"])}))  # the files are the same for any GPU
        if key not in self._seen:
            self._seen[key] = self._discover(environment, host)
        seen = self._seen[key]
        own = [row for row in seen["libraries"] if is_within(row["path"], ENVIRONMENT)]
        faults = [fault for fault in seen["file_faults"] if is_within(fault["path"], ENVIRONMENT)]
        return {
            **host,
            "environments": seen["environments"],
            "libraries": [*host["libraries"], *own],
            "file_faults": faults,
            "system": seen["system"],
        }

    def _discover(self, environment: Environment, host: Facts) -> Facts:
        system, rules = host["os"], framework_rules()
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            layer = Layer(Path(folder), system["architecture"])
            variables = {**lay_out_host(layer, host, self._python, environment.assumed), **self._variables}

            def look() -> Facts:
                named: list[NamedPath] = [{"path": ENVIRONMENT, "env": variables}]
                return gather(Store("/no-store"), rules, named, [], discover=False, view=StandInView())

            seen = Root(environment.layer.folder, layer.folder).call(
                look, variables, system["architecture"], system["glibc"]
            )
        if not seen["environments"]:
            raise GpuFleetError(f"The packages cannot be judged. {' '.join(seen['notes'])}")
        return seen

    def _reworded(self, problem: Problem) -> Problem:
        """The environment does not exist, so its path would only confuse."""

        def plain(text: str) -> str:
            text = text.replace(f"{site_of(self._python)}/", "site-packages/")
            return re.sub(
                rf"(?<![\w/.-]){ENVIRONMENT}\b", "the environment", re.sub(rf" in {ENVIRONMENT}(?![\w/])", "", text)
            )

        return dataclasses.replace(
            problem, message=plain(problem.message), evidence=tuple(map(plain, problem.evidence))
        )
