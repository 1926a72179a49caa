"""A consumer is anything that loads libraries: a framework, a program, or any process that uses the system's."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from ...module_utils import _versions
from ...module_utils._model.environment import BuiltWith, EnvironmentFacts, FrameworkFacts
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import LibraryPathEntry, Load, LoadFault, MissingLoad
from ...module_utils._nvidia.families import family_of, split_name
from ...module_utils._system.files import is_within
from .._knowledge.tables import table
from .evidence import line

Built = TypeVar("Built")
_VIA = {"cache": "ld.so.cache", "default": "a default folder", "preload": "opened by its path", "run": "seen in a run"}


FRAMEWORK, ENVIRONMENT, PROGRAM, SYSTEM = "framework", "environment", "program", "system"
EXTENSION = "extension"  # only _diagnosis/extensions.py makes these
_EXAMPLES = 6  # how many copies of a component in other environments to keep, only as evidence


@dataclass(frozen=True)
class Consumer:
    kind: str
    key: str  # unique on the host, and the same from run to run
    subject: str | None  # None for the system, whose findings are about the file concerned
    title: str
    loads: Mapping[str, Load | MissingLoad]
    faults: list[LoadFault]
    library_path: list[LibraryPathEntry]
    environment: EnvironmentFacts | None = None
    framework: FrameworkFacts | None = None
    package: str | None = None  # the Python package, for a framework or an extension

    @property
    def built_with(self) -> BuiltWith:
        return self.framework["built_with"] if self.framework else {"cuda": None, "cudnn": None}

    @cached_property
    def files(self) -> dict[str, Load]:
        """The loads that resolve to a file."""
        return {soname: load for soname, load in self.loads.items() if load["path"] is not None}

    def found(self, component: str) -> dict[str, Load]:
        return {soname: load for soname, load in self.files.items() if component_of(soname) == component}

    def cudnn(self) -> Load | None:
        """The sub-library whose version cuDNN reports. The main library only forwards the call to it."""
        parts = self.found("cudnn")
        stems = ("libcudnn_graph.so", "libcudnn_ops_infer.so", "libcudnn.so")
        return next((load for stem in stems for soname, load in parts.items() if soname.startswith(stem)), None)

    def too_old_cudnn(self) -> Load | None:
        """TensorFlow, torch and JAX all demand the same major and at least the minor of their build."""
        built, load = _versions.parse(self.built_with["cudnn"]), self.cudnn()
        loaded = _versions.parse(load["version"]) if load else ()
        is_known = min(len(built), len(loaded)) >= 2
        return load if is_known and loaded[0] == built[0] and loaded[1] < built[1] else None

    def after(self, other: FrameworkFacts | str) -> Consumer | None:
        """The same framework after `other` is imported, or a function of that name called, if that matters."""
        name = other if isinstance(other, str) else other["name"]
        trace = self.framework["after"].get(name) if self.framework else None
        return replace(self, loads=trace["loads"], faults=trace["faults"]) if trace else None

    def can_use(self, library: Library) -> bool:
        return is_usable(self.environment, library)

    def show(self, load: Load) -> list[str]:
        """Evidence for one file: where it is, why that one, and which line put its folder on the path."""
        return [line("loads", self.why_loaded(load)), *self.show_entry(load["entry"])]

    def show_entry(self, folder: str | None) -> list[str]:
        return [line("entry", text) for text in self.why_searched(folder)]

    def why_loaded(self, load: Load) -> str:
        reasons = [_VIA.get(load["via"], load["via"].upper()), *self._pinned_by(load["package"])]
        return f"{load['path']} ({'; '.join(reasons)})"

    def why_searched(self, folder: str | None) -> list[str]:
        return [
            f"{folder} on LD_LIBRARY_PATH" + (f", set in {entry['set_in']}" if entry["set_in"] else "")
            for entry in self.library_path
            if entry["path"] == folder
        ]

    def _pinned_by(self, package: str | None) -> Iterator[str]:
        if not self.environment:
            return
        for framework in self.environment["frameworks"]:
            for requirement in framework["requires"]:
                if requirement["name"] == package and not requirement["optional"]:
                    verb = "pinned" if requirement["specifier"].startswith("==") else "required"
                    yield f"{verb} by {title_of(framework)}"


def homes_of(environment: EnvironmentFacts) -> list[str]:
    return [*environment["sites"], f"{environment['path']}/lib"]


def is_usable(environment: EnvironmentFacts | None, library: Library) -> bool:
    """Copies in other Python environments and in conda's package cache are not usable, since they may vanish."""
    if library["origin"] not in ("pip", "conda"):
        return True
    return environment is not None and any(is_within(library["path"], home) for home in homes_of(environment))


def component_of(soname: str) -> str | None:
    family = family_of(soname)
    return family.component if family else None


def main_soname(soname: str) -> str:
    """The soname of the main library, with which a sub-library is installed and removed."""
    family = family_of(soname)
    return f"{family.stem}.so.{split_name(soname)[1]}" if family else soname


def provider_of(fault: LoadFault, loads: Mapping[str, Load | MissingLoad]) -> Load | None:
    """A symbol with no version does not name its library, but its prefix does: __nvJitLinkCreate, libnvJitLink."""
    files = {soname: load for soname, load in loads.items() if load["path"] is not None}
    if fault["soname"]:
        return files.get(fault["soname"])
    symbol = "".join(fault["details"][:1]).lstrip("_")
    stems = {soname: split_name(soname)[0].removeprefix("lib").replace("cudart", "cuda") for soname in files}
    fitting = [soname for soname, stem in stems.items() if stem and symbol.startswith(stem)]
    return files[max(fitting, key=lambda soname: len(stems[soname]))] if fitting else None


def rule_of(framework: FrameworkFacts) -> Mapping[str, Any]:
    """The framework's entry in frameworks.yml."""
    rule: Mapping[str, Any] = table("frameworks")["frameworks"].get(framework["name"], {"title": framework["name"]})
    return rule


def title_of(framework: FrameworkFacts) -> str:
    return f"{rule_of(framework)['title']} {framework['version']}"


def consumers_of(facts: Facts, *kinds: str) -> list[Consumer]:
    """The consumers of these kinds: by default the frameworks, the programs and the system."""
    seen: Counter[str] = Counter()
    consumers = []
    for consumer in _every_consumer(facts):
        seen[consumer.key] += 1
        if seen[consumer.key] > 1:  # the user has named it again, with other variables
            consumers.append(replace(consumer, key=f"{consumer.key}#{seen[consumer.key]}"))
        else:
            consumers.append(consumer)
    return [consumer for consumer in consumers if consumer.kind in (kinds or (FRAMEWORK, PROGRAM, SYSTEM))]


def _every_consumer(facts: Facts) -> Iterator[Consumer]:
    for environment in facts["environments"]:
        path, searched = environment["path"], environment["library_path"]
        yield from frameworks_in(environment)
        if not environment["frameworks"]:
            yield Consumer(ENVIRONMENT, key_of(environment), path, path, {}, [], searched, environment)
    for it in facts["binaries"]:
        yield Consumer(PROGRAM, it["path"], it["path"], it["path"], it["loads"], it["faults"], it["library_path"])
    title, trace = "a program that uses the system's libraries", facts["system"]
    yield Consumer(SYSTEM, SYSTEM, None, title, trace["loads"], trace["faults"], trace["library_path"])


def frameworks_in(environment: EnvironmentFacts) -> list[Consumer]:
    return [
        Consumer(
            FRAMEWORK,
            f"{key_of(environment)}:{framework['name']}",
            environment["path"],
            f"{title_of(framework)} in {environment['path']}",
            framework["loads"],
            framework["faults"],
            environment["library_path"],
            environment,
            framework,
            framework["package"],
        )
        for framework in environment["frameworks"]
    ]


def key_of(environment: EnvironmentFacts) -> str:
    """One prefix may have packages for several Pythons."""
    python = re.search(r"/(python3\.[0-9]+t?)/", " ".join(environment["sites"]))
    return environment["path"] + (f":{python[1]}" if python else "")


def neediest(builds: Iterable[Built], cudnn_of: Callable[[Built], str | None]) -> Built | None:
    """Of builds for one cuDNN major, the one that needs the newest cuDNN, which also satisfies the others."""
    return max(builds, key=lambda build: _versions.parse(cudnn_of(build)), default=None)


class Copies:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._in_home: dict[str, list[int]] = {home: [] for it in facts["environments"] for home in homes_of(it)}
        self._for_all: list[int] = []
        examples: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
        for index, library in enumerate(facts["libraries"]):
            if library["origin"] not in ("pip", "conda") or library["on_loader_path"]:
                self._for_all.append(index)
                continue
            examples[library["component"], library["origin"], "/pkgs/" in library["path"]].append(index)
            folder = library["path"]
            while folder != os.path.dirname(folder):
                folder = os.path.dirname(folder)
                if folder in self._in_home:
                    self._in_home[folder].append(index)
        self._for_all += [index for indexes in examples.values() for index in indexes[:_EXAMPLES]]

    def seen_from(self, environment: EnvironmentFacts) -> Facts:
        """The same facts, without most of the copies that belong to other environments."""
        own = (index for home in homes_of(environment) for index in self._in_home[home])
        libraries = self._facts["libraries"]
        return {**self._facts, "libraries": [libraries[index] for index in sorted({*self._for_all, *own})]}
