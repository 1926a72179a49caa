"""One view of all who load libraries: a framework, a program, or any process that relies on the system's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._families import family_of
from ...module_utils._files import is_within
from .._catalog.tables import table
from .finding import line

Row = Mapping[str, Any]

_VIA = {"cache": "ld.so.cache", "default": "a default folder", "preload": "opened by its path"}


@dataclass(frozen=True)
class Consumer:
    subject: str | None  # None for the system, whose findings are about the file concerned
    title: str
    loads: Mapping[str, Row]
    faults: list[Row]
    library_path: list[Row]
    environment: Row | None = None
    framework: Row | None = None

    @property
    def built_with(self) -> Row:
        return self.framework["built_with"] if self.framework else {"cuda": None, "cudnn": None}

    def found(self, component: str) -> dict[str, Row]:
        return {
            soname: load for soname, load in self.loads.items() if load["path"] and component_of(soname) == component
        }

    def cudnn(self) -> Row | None:
        """The part whose version cuDNN reports: the main library only passes the question on."""
        parts = self.found("cudnn")
        stems = ("libcudnn_graph.so", "libcudnn_ops_infer.so", "libcudnn.so")
        return next((load for stem in stems for soname, load in parts.items() if soname.startswith(stem)), None)

    def after(self, other: Row) -> Consumer | None:
        """The same framework when `other` was imported first, if that changes anything."""
        trace = self.framework["after"].get(other["name"]) if self.framework else None
        return replace(self, loads=trace["loads"], faults=trace["faults"]) if trace else None

    def can_use(self, library: Row) -> bool:
        """Copies in other Python environments and in conda's package cache come and go."""
        if library["origin"] not in ("pip", "conda"):
            return True
        homes = [*self.environment["sites"], f"{self.environment['path']}/lib"] if self.environment else []
        return any(is_within(library["path"], home) for home in homes)

    def show(self, load: Row) -> list[str]:
        """Evidence for one file: where it is, why that one, and which line put its folder on the path."""
        reasons = [_VIA.get(load["via"], load["via"].upper()), *self._pinned_by(load["package"])]
        return [line("loads", f"{load['path']} ({'; '.join(reasons)})"), *self.show_entry(load["entry"])]

    def show_entry(self, folder: str | None) -> list[str]:
        return [
            line("entry", f"{folder} on LD_LIBRARY_PATH" + (f", set in {entry['set_in']}" if entry["set_in"] else ""))
            for entry in self.library_path
            if entry["path"] == folder
        ]

    def _pinned_by(self, package: str | None) -> Iterator[str]:
        for framework in self.environment["frameworks"] if self.environment else ():
            for requirement in framework["requires"]:
                if requirement["name"] == package and not requirement["optional"]:
                    verb = "pinned" if requirement["specifier"].startswith("==") else "required"
                    yield f"{verb} by {title_of(framework)}"


def component_of(soname: str) -> str | None:
    family = family_of(soname)
    return family.component if family else None


def rule_of(framework: Row) -> Row:
    rule: Row = table("frameworks")["frameworks"].get(framework["name"], {"title": framework["name"]})
    return rule


def title_of(framework: Row) -> str:
    return f"{rule_of(framework)['title']} {framework['version']}"


def frameworks_in(environment: Row) -> list[Consumer]:
    return [
        Consumer(
            environment["path"],
            f"{title_of(framework)} in {environment['path']}",
            framework["loads"],
            framework["faults"],
            environment["library_path"],
            environment,
            framework,
        )
        for framework in environment["frameworks"]
    ]


def program(binary: Row) -> Consumer:
    return Consumer(binary["path"], binary["path"], binary["loads"], binary["faults"], binary["library_path"])


def system(facts: Row) -> Consumer:
    its = facts["system"]
    return Consumer(
        None, "a program that uses the system's libraries", its["loads"], its["faults"], its["library_path"]
    )
