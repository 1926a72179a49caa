"""The commands that carry a fix into a Poetry project."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name

from ....module_utils._nvidia.names import is_nvidia_wheel
from ..._findings.fixes import FixStep, PipInstall, ProjectCommand
from ..requirements import applies, name_of
from .change import Dependency, ProjectChange
from .manifests import EXTRA, GROUP, MAIN, Declared
from .tool import Tool, as_options, index_name, is_for_one_build, marker_for, name_among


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
            new = Declared(wanted.name, marker=marker_for(wanted.name))
            for place in [it for it in declared if it.name == wanted.name] or [new]:
                additions.setdefault(self._options_for(wanted, place), []).append(wanted.spelt(place.extras))
        # Poetry locks after each command. So what changes in several places is first taken out of them all.
        if len(additions) > 1:
            removals += [it for it in declared if any(it.name == wanted.name for wanted in change.wanted)]
        for url in dict.fromkeys(it.index for it in change.wanted if it.index):
            if not name_among(self.root.table("tool", "poetry").get("source"), url):
                yield self.command("source", "add", "--priority=explicit", index_name(url), url)
        if removals:
            yield self.command("remove", "--lock", *dict.fromkeys(it.name for it in removals))
        yield from (self.command("add", *options, *requirements) for options, requirements in additions.items())
        # `poetry add` locks what is optional, and does not install it.
        extras, groups = ([it[1] for it in additions if it[:1] == (option,)] for option in ("--optional", "--group"))
        groups = [it for it in groups if self.root.table("tool", "poetry", "group", it).get("optional")]
        if extras or groups:
            only = ",".join(["main", *groups[:1]])
            yield self.command("install", "--no-root", f"--only={only}", *as_options("--extras", extras[:1]))

    def _options_for(self, wanted: Dependency, place: Declared) -> tuple[str, ...]:
        """`poetry add` writes the entry anew, so it is told all that the old one had."""
        fields = next(iter(self._entries(wanted.name, place.part if place.kind == GROUP else "")), {})
        source = "" if is_for_one_build(self._url_of(fields)) else fields.get("source", "")
        options = as_options("--optional" if place.kind == EXTRA else "--group", [place.part])
        if fields.get("optional") and place.kind == MAIN:
            extras = self.root.table("tool", "poetry", "extras")
            its = (extra for extra, names in extras.items() if wanted.name in map(name_of, names))
            options += as_options("--optional", [next(its, "")])
        options += as_options("--markers", [place.marker]) + as_options(
            "--source", [self._source(wanted.index) or source]
        )
        options += [word for key in ("python", "platform") for word in as_options(f"--{key}", [fields.get(key, "")])]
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
        is_left = is_for_one_build(url) and not step.reinstall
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
        return (url and (name_among(self.root.table("tool", "poetry").get("source"), url) or index_name(url))) or ""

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
