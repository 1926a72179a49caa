"""The commands that carry a fix into a pixi project."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from ....module_utils._model.environment import EnvironmentFacts, Project
from ....module_utils._model.facts import Facts
from ....module_utils._nvidia.names import is_nvidia_wheel
from ....module_utils._secrets import HIDDEN
from ..._findings.fixes import FixStep, PipInstall, ProjectCommand
from .change import Dependency, ProjectChange
from .manifests import GROUP, Declared
from .tool import Tool, as_options, is_for_one_build, marked


class Pixi(Tool):
    title, sync = "pixi", "pixi install or pixi run"

    def __init__(self, environment: EnvironmentFacts, project: Project, facts: Facts) -> None:
        super().__init__(environment, project, facts)
        architecture = facts["os"]["architecture"]
        self._top = ("tool", "pixi") if os.path.basename(self.root.path) == "pyproject.toml" else ()
        self._workspace = {**self.root.table(*self._top, "project"), **self.root.table(*self._top, "workspace")}
        self._platform = "linux-64" if architecture == "x86_64" else f"linux-{architecture}"
        own = self.root.table(*self._top, "environments").get(str(project["environment"]), [])
        self._features: list[str] = list(own.get("features", []) if isinstance(own, dict) else own)
        self._has_default = not (isinstance(own, dict) and own.get("no-default-feature"))

    def command(self, *words: str) -> ProjectCommand:
        return ProjectCommand(self.prefix, (self.project["program"], *words, "--manifest-path", self.root.path))

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        edits = list(self._edits(change))
        if edits:
            yield from (*edits, self.command("install", "--environment", str(self.project["environment"])))

    def from_its_source(self, step: PipInstall, name: str) -> FixStep | None:
        options = {} if is_nvidia_wheel(name) else self.root.table(*self._top, "pypi-options")
        is_for_all = options.keys() & {"index-url", "extra-index-urls"}
        if is_for_all or any("index" in self._entry(it)[1] for it in self._declared() if it.name == name):
            return self.command("reinstall", "--environment", str(self.project["environment"]), name)
        return None

    def _edits(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        """With --frozen only the manifest changes. The lock follows at the end, since the states between may clash."""
        declared = list(self._declared())
        to_conda = {_conda_name(it) for it in change.conda_wanted}
        # pixi makes and drops tables as it needs them, so the edits by hand come before its own.
        yield from (edit for wanted in change.wanted for edit in self._by_hand(wanted, declared))
        from_pypi = {*change.dropped, *to_conda}
        from_conda = {*change.conda_dropped, *(it.name for it in change.wanted)}
        for place in (it for it in declared if it.name in (from_conda if it.is_condas else from_pypi)):
            yield self.command("remove", "--frozen", *self._place(place), place.name)
        channels = [it.get("channel") if isinstance(it, dict) else it for it in self._workspace.get("channels", ())]
        for channel in change.channels:
            if all(str(it).rstrip("/").rpartition("/")[2] != channel.rstrip("/").rpartition("/")[2] for it in channels):
                yield self.command("workspace", "channel", "add", "--no-install", channel)
        for spec in change.conda_wanted:
            for place in self._places_for(_conda_name(spec), declared, is_condas=True):
                channel = str(self._entry(place)[1].get("channel", ""))
                keeps_it = channel and not (change.channels or "::" in spec or HIDDEN in channel)
                yield self.command("add", "--frozen", *self._place(place), f"{channel}::{spec}" if keeps_it else spec)
        for wanted in change.wanted:
            if wanted.overrides:
                yield self._override(wanted.name, json.dumps(wanted.specifier or "*"))
            for place in () if wanted.index else self._places_for(wanted.name, declared, is_condas=False):
                if not self._has_own_index(place):
                    requirement = marked(wanted.spelt(place.extras), place.marker)
                    yield self.command("add", "--frozen", *self._place(place), requirement)

    def _by_hand(self, wanted: Dependency, declared: Sequence[Declared]) -> Iterator[ProjectCommand]:
        for place in self._places_for(wanted.name, declared, is_condas=False):
            if wanted.index:
                yield from self._from_its_index(wanted, place, is_declared=place in declared)
            elif self._has_own_index(place):
                table, key = self._table(place, "pypi-dependencies"), self._entry(place)[0]
                yield self.edit(self.root.set_version(table, key, wanted.specifier or "*"))

    def _entry(self, place: Declared) -> tuple[str, dict[str, Any]]:
        """The key as it is spelt in pixi's own table, and the fields of its value."""
        table = self.root.table(
            *self._table(place, "dependencies" if place.is_condas else "pypi-dependencies").split(".")
        )
        key = next((it for it in table if canonicalize_name(it) == canonicalize_name(place.name)), place.name)
        return key, table[key] if isinstance(table.get(key), dict) else {}

    def _has_own_index(self, place: Declared) -> bool:
        """`pixi add` would drop it, and so take the package from the public index."""
        fields = self._entry(place)[1]
        return "index" in fields and not is_for_one_build(fields["index"])

    def _from_its_index(self, wanted: Dependency, place: Declared, *, is_declared: bool) -> Iterator[ProjectCommand]:
        """`pixi add` cannot name an index, and neither can the standard tables of pyproject.toml."""
        table, key = self._table(place, "pypi-dependencies"), self._entry(place)[0]
        if is_declared and key not in self.root.table(*table.split(".")):
            yield self.command("remove", "--frozen", *self._place(place), wanted.name)
        fields = {"version": wanted.specifier or "*", "extras": [*place.extras, *wanted.extras], "index": wanted.index}
        value = ", ".join(f"{name} = {json.dumps(it)}" for name, it in fields.items() if it)
        yield self.edit(self.root.set_key(table, key, f"{{ {value} }}"))

    def _override(self, name: str, value: str) -> ProjectCommand:
        table = self._table(Declared(name, part=self._own_feature()), "pypi-options.dependency-overrides")
        return self.edit(self.root.set_key(table, name, value))

    def _own_feature(self) -> str:
        """What is new goes into the environment's own feature, so that the other environments stay as they are."""
        return self._features[0] if self._features else ""

    def _places_for(self, name: str, declared: Sequence[Declared], *, is_condas: bool) -> list[Declared]:
        """What is new is added only for this platform, since NVIDIA's packages are missing from some."""
        platform = self._platform if len(self._workspace.get("platforms", ())) > 1 else ""
        places = [it for it in declared if it.name == name] or [
            Declared(name, GROUP, self._own_feature(), "", (), platform)
        ]
        return list(dict.fromkeys(it._replace(is_condas=is_condas) for it in places))

    def _place(self, place: Declared) -> list[str]:
        kind = [] if place.is_condas else ["--pypi"]
        return kind + as_options("--feature", [place.part]) + as_options("--platform", [place.platform])

    def _table(self, place: Declared, name: str) -> str:
        return ".".join(
            [*self._top, *as_options("feature", [place.part]), *as_options("target", [place.platform]), name]
        )

    def _declared(self) -> Iterator[Declared]:
        features = [*([""] if self._has_default else []), *self._features]
        for feature in features:
            for platform in ("", "unix", "linux", self._platform):
                keys = [*self._top, *as_options("feature", [feature]), *as_options("target", [platform])]
                for name in self.root.table(*keys, "dependencies"):
                    yield Declared(name, GROUP, feature, platform=platform, is_condas=True)
                for name, value in self.root.table(*keys, "pypi-dependencies").items():
                    fields = value if isinstance(value, dict) else {}
                    marker, extras = str(fields.get("env-markers", "")), tuple(fields.get("extras", ()))
                    yield Declared(canonicalize_name(name), GROUP, feature, marker, extras, platform)
        if self._top:
            yield from (it for it in self.root.standard_dependencies() if it.part in features and self.is_for_here(it))


def _conda_name(spec: str) -> str:
    return re.split(r"[^\w.-]", spec.rpartition("::")[2])[0]
