"""The commands of uv, Poetry and pixi that change a project's file and its lock, and then its environment."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from ...module_utils._model.environment import PIXI, POETRY, UV, EnvironmentFacts, Project
from ...module_utils._model.facts import Facts
from ...module_utils._nvidia.names import is_nvidia_wheel
from ...module_utils._secrets import HIDDEN
from .._findings.fixes import FixStep, PipInstall, ProjectCommand
from .manifests import EXTRA, GROUP, MAIN, Declared, Manifest, requirements_in
from .outcome import versions_in
from .project_change import Dependency, ProjectChange
from .requirements import applies, name_of, specifier_of

_NEVER = "sys_platform == 'never'"  # an override with this marker takes a package out of the lock
_ON_LINUX = "sys_platform == 'linux'"


class Tool:
    title: str
    sync: str
    can_override = True  # another package's pin
    can_ban = False  # a package that another one requires

    def __init__(self, environment: EnvironmentFacts, project: Project, facts: Facts) -> None:
        self.prefix, self.project, self.environment, self.facts = environment["path"], project, environment, facts
        self.manifests = [Manifest(*it) for it in project["manifests"].items()]
        self.root = self.manifests[0]

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        """Nothing if the project's files need no change."""
        raise NotImplementedError

    def cannot_express(self, wanted: Dependency) -> str | None:
        """Why the project's files must be changed by hand for this package."""
        return None

    def outside_the_lock(self, step: PipInstall) -> Iterator[FixStep]:
        """For a step that leaves the lock as it is, as when it installs the same release again."""
        rest = []
        for text in step.requirements:
            if own := not step.index and self.from_its_source(replace(step, requirements=(text,)), name_of(text)):
                yield own
            else:
                rest.append(text)
        if rest:
            yield self.from_any_index(replace(step, requirements=tuple(rest)))

    def from_its_source(self, step: PipInstall, name: str) -> FixStep | None:
        """For a package with a source of its own. Under that name the public index may have a stranger's."""
        raise NotImplementedError

    def from_any_index(self, step: PipInstall) -> FixStep:
        return step

    def is_for_here(self, place: Declared) -> bool:
        """What a project requires on other platforms, or for other Pythons, stays as it is."""
        return applies(place.marker, self.environment, self.facts, place.part)

    def edit(self, words: tuple[str, ...]) -> ProjectCommand:
        return ProjectCommand(self.prefix, words)


def _marker_for(name: str) -> str:
    """Without it, the project could no longer be installed on a Mac."""
    return _ON_LINUX if is_nvidia_wheel(name) else ""


def _marked(requirement: str, marker: str) -> str:
    return requirement + (marker and f"; {marker}")


def _is_for_one_build(url: object) -> bool:
    """A fix that names no index leaves such a one. Any other index of a package is kept."""
    return "download.pytorch.org" in str(url)


def _index_name(url: str) -> str:
    """Such as pytorch-cu126."""
    parts = urlsplit(url)
    server = (parts.hostname or "local").removeprefix("download.").partition(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", f"{server}-{parts.path.strip('/').rpartition('/')[2]}".lower()).strip("-")


def _name_among(indexes: Any, url: str) -> str | None:
    rows = [it for it in indexes if isinstance(it, dict)] if isinstance(indexes, list) else []
    return next((it.get("name") for it in rows if str(it.get("url")).rstrip("/") == url.rstrip("/")), None)


def _options(name: str, values: Sequence[str]) -> list[str]:
    return [word for value in values if value for word in (name, value)]


class Uv(Tool):
    title, sync, can_ban = "uv", "uv sync or uv run", True

    def command(self, verb: str, *words: str) -> ProjectCommand:
        folder = self.project["folder"]
        variables = () if self.prefix == f"{folder}/.venv" else (f"UV_PROJECT_ENVIRONMENT={self.prefix}",)
        return ProjectCommand(self.prefix, (self.project["program"], verb, "--project", folder, *words), variables)

    def from_its_source(self, step: PipInstall, name: str) -> FixStep | None:
        """`uv pip` does not read a project's sources."""
        if any(self._sources(name)):
            return self._sync([name], "--reinstall-package", name)
        return None

    def from_any_index(self, step: PipInstall) -> FixStep:
        """In the project's folder, so that its indexes count."""
        words = [self.project["program"], "pip", "install", "--directory", self.project["folder"]]
        words += ["--python", self.prefix, "--no-deps", "--reinstall", *_options("--index-url", [step.index or ""])]
        return ProjectCommand(self.prefix, (*words, *step.requirements))

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        """The file is changed step by step, and locked once at the end, since the states between may not resolve."""
        overrides = [f"{name}; {_NEVER}" for name in change.banned]
        overriding = filter(self._needs_override, change.wanted)
        overrides += [_marked(it.name + it.specifier, _marker_for(it.name)) for it in overriding]
        edits = [self.edit(self.root.set_in_list("tool.uv", "override-dependencies", it)) for it in overrides]
        edits += [edit for it in change.wanted if it.index for edit in self._pinned_to(it.index, it.name)]
        leaving = [*change.dropped, *(it.name for it in change.wanted if self._leaves_its_index(it))]
        edits += [edit for name in leaving for edit in self._removal(name)]
        additions: dict[tuple[str, ...], list[str]] = {}
        for wanted in change.wanted:
            declaring = self._declaring(wanted.name)
            if declaring or not (wanted.is_brought and self._needs_override(wanted)):
                for manifest, place in declaring or [self._new_place(wanted.name)]:
                    options = tuple(self._place(manifest, place))
                    additions.setdefault(options, []).append(_marked(wanted.spelt(place.extras), place.marker))
        upgrades = _options("--upgrade-package", [it.name for it in change.wanted if it.upgrade])
        if len(additions) == 1:
            ((options, requirements),) = additions.items()
            yield from (*edits, self.command("add", *options, *upgrades, *requirements))
        elif edits or additions:
            yield from edits
            yield from (self.command("add", "--frozen", *it, *requirements) for it, requirements in additions.items())
            yield self._sync([it.name for it in change.wanted], *upgrades)

    def _removal(self, name: str) -> Iterator[ProjectCommand]:
        """`uv remove` also takes out the lines for other platforms, so those are put back."""
        lines = [(tuple(self._place(it, place)), place) for it, place in self._all_declared() if place.name == name]
        for options in dict.fromkeys(options for options, place in lines if self.is_for_here(place)):
            yield self.command("remove", "--frozen", *options, name)
            if others := [place.text for its, place in lines if its == options and not self.is_for_here(place)]:
                yield self.command("add", "--frozen", *options, *others)

    def _sync(self, names: Sequence[str], *words: str) -> ProjectCommand:
        """With the extra or group that installed each package. Others may conflict with it, as cpu with cu126."""
        places = [min(its, key=lambda it: self._misfits(*it))[1] for its in map(self._declaring, names) if its]
        parts = dict.fromkeys(f"--{place.kind}={place.part}" for place in places if place.kind != MAIN)
        members = ["--all-packages"] if len(self.manifests) > 1 else []
        return self.command("sync", "--inexact", *members, *parts, *words)

    def _misfits(self, manifest: Manifest, place: Declared) -> int:
        """How many of the requirements beside this one are not installed, or not in that version or build."""
        versions = {name: it["version"] for name, it in self.environment["installed"].items()}
        versions = {**versions_in(self.environment), **versions}

        def fits(it: Declared) -> bool:
            sources = (its for its in self._sources(it.name) if its.get(it.kind, it.part) == it.part)
            url = next((self._url_of(source) for source in sources), "")
            release, _, build = versions.get(it.name, "").partition("+")
            is_that_build = url.rstrip("/").endswith(f"/{build}") if build else not _is_for_one_build(url)
            return bool(release) and specifier_of(it.specifier).allows(versions[it.name]) and is_that_build

        beside = (it for it in manifest.standard_dependencies() if (it.kind, it.part) == (place.kind, place.part))
        return sum(not fits(it) for it in beside if self.is_for_here(it))

    def _sources(self, name: str) -> Iterator[dict[str, Any]]:
        """Those for this platform."""
        for manifest in self.manifests:
            for key, value in manifest.table("tool", "uv", "sources").items():
                listed = (value if isinstance(value, list) else [value]) if canonicalize_name(key) == name else []
                yield from (it for it in listed if applies(it.get("marker", ""), self.environment, self.facts))

    def _url_of(self, source: dict[str, Any]) -> str:
        indexes = (index for it in self.manifests for index in it.table("tool", "uv").get("index") or ())
        return next((str(it.get("url")) for it in indexes if it.get("name", "") == source.get("index")), "")

    def _all_declared(self) -> list[tuple[Manifest, Declared]]:
        return [(it, place) for it in self.manifests for place in it.standard_dependencies()]

    def _declaring(self, name: str) -> list[tuple[Manifest, Declared]]:
        return [(it, place) for it, place in self._all_declared() if place.name == name and self.is_for_here(place)]

    def _new_place(self, name: str) -> tuple[Manifest, Declared]:
        """The root of a workspace may be no project, and then has only groups."""
        is_split = any(place.name == name for _, place in self._all_declared())
        place = Declared(name, marker=_ON_LINUX if is_split else _marker_for(name))
        return self.root, place if self.root.table("project") else place._replace(kind=GROUP, part="dev")

    def _place(self, manifest: Manifest, place: Declared) -> list[str]:
        member = "" if manifest is self.root else str(manifest.table("project").get("name", ""))
        return _options("--package", [member]) + _options(
            "--optional" if place.kind == EXTRA else "--group", [place.part]
        )

    def _needs_override(self, wanted: Dependency) -> bool:
        """An override that is there already would win over a new requirement."""
        present = requirements_in(self.root.table("tool", "uv").get("override-dependencies")).values()
        return wanted.overrides or any(canonicalize_name(it.name) == wanted.name for it in present)

    def _leaves_its_index(self, wanted: Dependency) -> bool:
        """Whether the project takes it from PyTorch's index for another build. Removing it also removes that source."""
        for manifest in self.manifests:
            sources = manifest.table("tool", "uv", "sources").get(wanted.name)
            for index in manifest.table("tool", "uv").get("index") or ():
                is_its = isinstance(sources, dict) and sources.get("index") == index.get("name")
                if is_its and not wanted.index and _is_for_one_build(index.get("url")):
                    return True
        return False

    def _pinned_to(self, url: str, package: str) -> Iterator[ProjectCommand]:
        """`uv add --index` would search the index for every package, so it is declared by hand, as explicit."""
        name = _name_among(self.root.table("tool", "uv").get("index"), url)
        if name is None and f'"{_index_name(url)}"' not in self.root.text:
            lines = f'name = "{_index_name(url)}"', f"url = {json.dumps(url)}", "explicit = true"
            yield self.edit(self.root.append("[[tool.uv.index]]", *lines))
        source = f"{{ index = {json.dumps(name or _index_name(url))} }}"
        others = {it.path: it for it, _ in self._declaring(package) if package in it.table("tool", "uv", "sources")}
        for manifest in {self.root.path: self.root, **others}.values():
            yield self.edit(manifest.set_key("tool.uv.sources", package, source))

    def cannot_express(self, wanted: Dependency) -> str | None:
        if wanted.index and any(
            isinstance(it.table("tool", "uv", "sources").get(wanted.name), list) for it in self.manifests
        ):
            return (
                f"{self.root.path} has several sources for {wanted.name}, so the next {self.sync} undoes this. "
                f"To keep it, point the one for this machine at {wanted.index}."
            )
        return None


class Poetry(Tool):
    title, sync, can_override = "Poetry", "poetry install", False

    def command(self, *words: str) -> ProjectCommand:
        """Poetry changes whichever environment is active."""
        words = (self.project["program"], f"--directory={self.project['folder']}", *words)
        return ProjectCommand(self.prefix, words, (f"VIRTUAL_ENV={self.prefix}",))

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        declared = self._declared()
        removals = [it for it in declared if it.name in change.dropped and self.is_for_here(it)]
        additions: dict[tuple[str, ...], list[str]] = {}
        for wanted in change.wanted:
            new = Declared(wanted.name, marker=_marker_for(wanted.name))
            for place in [it for it in declared if it.name == wanted.name] or [new]:
                additions.setdefault(self._options_for(wanted, place), []).append(wanted.spelt(place.extras))
        # Poetry locks after each command. So what changes in several places is first taken out of them all.
        if len(additions) > 1:
            removals += [it for it in declared if any(it.name == wanted.name for wanted in change.wanted)]
        for url in dict.fromkeys(it.index for it in change.wanted if it.index):
            if not _name_among(self.root.table("tool", "poetry").get("source"), url):
                yield self.command("source", "add", "--priority=explicit", _index_name(url), url)
        if removals:
            yield self.command("remove", "--lock", *dict.fromkeys(it.name for it in removals))
        yield from (self.command("add", *options, *requirements) for options, requirements in additions.items())
        # `poetry add` locks what is optional, and does not install it.
        extras, groups = ([it[1] for it in additions if it[:1] == (option,)] for option in ("--optional", "--group"))
        groups = [it for it in groups if self.root.table("tool", "poetry", "group", it).get("optional")]
        if extras or groups:
            only = ",".join(["main", *groups[:1]])
            yield self.command("install", "--no-root", f"--only={only}", *_options("--extras", extras[:1]))

    def _options_for(self, wanted: Dependency, place: Declared) -> tuple[str, ...]:
        """`poetry add` writes the entry anew, so it is told all that the old one had."""
        fields = next(iter(self._entries(wanted.name, place.part if place.kind == GROUP else "")), {})
        source = "" if _is_for_one_build(self._url_of(fields)) else fields.get("source", "")
        options = _options("--optional" if place.kind == EXTRA else "--group", [place.part])
        if fields.get("optional") and place.kind == MAIN:
            extras = self.root.table("tool", "poetry", "extras")
            its = (extra for extra, names in extras.items() if wanted.name in map(name_of, names))
            options += _options("--optional", [next(its, "")])
        options += _options("--markers", [place.marker]) + _options("--source", [self._source(wanted.index) or source])
        options += [word for key in ("python", "platform") for word in _options(f"--{key}", [fields.get(key, "")])]
        return tuple(options)

    def cannot_express(self, wanted: Dependency) -> str | None:
        places = [it for it in self._declared() if it.name == wanted.name]
        is_split = len({(it.kind, it.part) for it in places}) < len(places) or not all(map(self.is_for_here, places))
        if is_split or any(len(self._entries(wanted.name, group)) > 1 for group in self._tables()):
            return (
                f"{self.root.path} has {wanted.name} by platform or Python, which Poetry cannot edit, so the next "
                f"{self.sync} undoes this. To keep it, require {wanted.spelt(())} for this machine there"
                + (f", from {wanted.index}." if wanted.index else ".")
            )
        return None

    def from_its_source(self, step: PipInstall, name: str) -> FixStep | None:
        entries = [it for group in self._tables() for it in self._entries(name, group)]
        entries = [it for it in entries if it.get("platform", "linux") == "linux"]
        urls = (self._url_of(it) for it in entries if applies(it.get("markers", ""), self.environment, self.facts))
        sources = () if is_nvidia_wheel(name) else self.root.table("tool", "poetry").get("source") or ()
        primary = [str(it.get("url")) for it in sources if it.get("priority", "primary") == "primary"]
        url = next((it for it in [*urls, *primary[:1]] if it.startswith(("https://", "http://"))), None)
        is_left = _is_for_one_build(url) and not step.reinstall
        return replace(step, index=url) if url and not is_left else None

    def _url_of(self, fields: dict[str, Any]) -> str:
        sources = self.root.table("tool", "poetry").get("source") or ()
        return next((str(it.get("url", "")) for it in sources if it.get("name", "") == fields.get("source")), "")

    def _entries(self, name: str, group: str) -> list[dict[str, Any]]:
        """A package's constraints in one of Poetry's own tables."""
        values = (it for key, it in self._tables().get(group, {}).items() if canonicalize_name(key) == name)
        return [
            it for value in values for it in (value if isinstance(value, list) else [value]) if isinstance(it, dict)
        ]

    def _source(self, url: str | None) -> str:
        return (url and (_name_among(self.root.table("tool", "poetry").get("source"), url) or _index_name(url))) or ""

    def _tables(self) -> dict[str, Mapping[str, Any]]:
        """Poetry's own, by group."""
        tables = {"": self.root.table("tool", "poetry", "dependencies")}
        tables["dev"] = self.root.table("tool", "poetry", "dev-dependencies")
        for group in self.root.table("tool", "poetry", "group"):
            tables[group] = {
                **tables.get(group, {}),
                **self.root.table("tool", "poetry", "group", group, "dependencies"),
            }
        return tables

    def _declared(self) -> list[Declared]:
        standard = list(self.root.standard_dependencies())
        own = [
            Declared(canonicalize_name(name), GROUP if group else MAIN, group, str(its.get("markers", "")), extras)
            for group, table in self._tables().items()
            for name, value in table.items()
            for its in [value if isinstance(value, dict) else {}]
            for extras in [tuple(its.get("extras", ()))]
        ]
        return standard + [it for it in own if it.part or all(it.name != other.name for other in standard)]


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
                    requirement = _marked(wanted.spelt(place.extras), place.marker)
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
        return "index" in fields and not _is_for_one_build(fields["index"])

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
        return kind + _options("--feature", [place.part]) + _options("--platform", [place.platform])

    def _table(self, place: Declared, name: str) -> str:
        return ".".join([*self._top, *_options("feature", [place.part]), *_options("target", [place.platform]), name])

    def _declared(self) -> Iterator[Declared]:
        features = [*([""] if self._has_default else []), *self._features]
        for feature in features:
            for platform in ("", "unix", "linux", self._platform):
                keys = [*self._top, *_options("feature", [feature]), *_options("target", [platform])]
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


TOOLS: dict[str, type[Tool]] = {UV: Uv, POETRY: Poetry, PIXI: Pixi}
