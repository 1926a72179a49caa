"""The commands that carry a fix into a uv project."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from ..._findings.fixes import FixStep, PipInstall, ProjectCommand
from ..outcome import versions_in
from ..requirements import applies, specifier_of
from .change import Dependency, ProjectChange
from .manifests import EXTRA, GROUP, MAIN, Declared, Manifest, requirements_in
from .tool import ON_LINUX, Tool, as_options, index_name, is_for_one_build, marked, marker_for, name_among

_NEVER = "sys_platform == 'never'"  # an override with this marker takes a package out of the lock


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
        words += ["--python", self.prefix, "--no-deps", "--reinstall", *as_options("--index-url", [step.index or ""])]
        return ProjectCommand(self.prefix, (*words, *step.requirements))

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        """The file is changed step by step, and locked once at the end, since the states between may not resolve."""
        overrides = [f"{name}; {_NEVER}" for name in change.banned]
        overriding = filter(self._needs_override, change.wanted)
        overrides += [marked(it.name + it.specifier, marker_for(it.name)) for it in overriding]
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
                    additions.setdefault(options, []).append(marked(wanted.spelt(place.extras), place.marker))
        upgrades = as_options("--upgrade-package", [it.name for it in change.wanted if it.upgrade])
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
            is_that_build = url.rstrip("/").endswith(f"/{build}") if build else not is_for_one_build(url)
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
        place = Declared(name, marker=ON_LINUX if is_split else marker_for(name))
        return self.root, place if self.root.table("project") else place._replace(kind=GROUP, part="dev")

    def _place(self, manifest: Manifest, place: Declared) -> list[str]:
        member = "" if manifest is self.root else str(manifest.table("project").get("name", ""))
        return as_options("--package", [member]) + as_options(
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
                if is_its and not wanted.index and is_for_one_build(index.get("url")):
                    return True
        return False

    def _pinned_to(self, url: str, package: str) -> Iterator[ProjectCommand]:
        """`uv add --index` would search the index for every package, so it is declared by hand, as explicit."""
        name = name_among(self.root.table("tool", "uv").get("index"), url)
        if name is None and f'"{index_name(url)}"' not in self.root.text:
            lines = f'name = "{index_name(url)}"', f"url = {json.dumps(url)}", "explicit = true"
            yield self.edit(self.root.append("[[tool.uv.index]]", *lines))
        source = f"{{ index = {json.dumps(name or index_name(url))} }}"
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
