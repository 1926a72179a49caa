"""Reads requirements that are not locked: typed ones, pip's requirements files, and pyproject.toml."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...module_utils._errors import GpuFleetError
from .._catalog.index_client import as_url, local_path
from .._catalog.index_settings import parse_toml
from .._catalog.python_index import IndexSettings, Target, pip_settings, uv_settings
from .._catalog.resolver import parse_requirement
from .wanted import Wanted, read_user_file

NEEDS_A_BUILD = "only a build from its source would tell what it holds"
_SHORT_OPTIONS = {"-r": "requirement", "-c": "constraint", "-e": "editable", "-i": "index-url", "-f": "find-links"}
_WITH_A_VALUE = {*_SHORT_OPTIONS.values(), "extra-index-url", "trusted-host", "no-binary", "only-binary", "use-feature"}
_FLAGS = {"no-index", "pre", "prefer-binary", "require-hashes"}
_OTHER_MANAGERS = {"poetry": "its poetry.lock", "pdm": "what `pdm export` writes", "pixi": "an image that has it"}


def typed(requirements: Sequence[str]) -> Wanted:
    reader = _Reader()
    for text in requirements:
        reader.add(text, Path.cwd(), reader.requirements)
    return reader.wanted(" ".join(requirements), None)


def requirements_file(path: Path) -> Wanted:
    reader = _Reader()
    reader.read(path, reader.requirements)
    return reader.wanted(str(path), path.parent)


class _Reader:
    """Collects requirements and options as `pip install` does, on top of pip's settings."""

    def __init__(self) -> None:
        self.requirements: list[str] = []
        self._constraints: list[str] = []
        self._settings, self._prereleases = pip_settings(), False
        self._not_judged: dict[str, str] = {}
        self._open_files: list[Path] = []
        for place in self._settings.constraint_files:
            self._include(place, Path.cwd(), self._constraints)

    def wanted(self, name: str, folder: Path | None) -> Wanted:
        settings = self._settings
        return Wanted(
            name,
            lambda _: settings,
            self.requirements,
            self._constraints,
            prereleases=self._prereleases,
            not_judged=self._not_judged,
            folder=folder,
        )

    def read(self, path: Path, into: list[str]) -> None:
        if path.resolve() in self._open_files:
            raise GpuFleetError(f"{path} includes itself. Remove that line.")
        self._open_files.append(path.resolve())
        for number, line in _logical_lines(read_user_file(path)):
            try:
                if line.startswith("-"):
                    self._take_options(line, path.parent, into)
                else:
                    self.add(re.split(r"\s+--?[a-zA-Z]", line)[0], path.parent, into)  # without its hashes
            except GpuFleetError as error:
                raise GpuFleetError(f"{path}, line {number}: {error}") from None
        self._open_files.pop()

    def add(self, text: str, folder: Path, into: list[str]) -> None:
        place, _, marker = (part.strip() for part in text.partition(";"))
        is_a_place = re.match(r"[.~/]|[\w+]+://|[^@\s]*(/|\.(whl|zip|tar\.gz)(\[.*\])?$)", place)
        wheel = re.fullmatch(r"((?:.*/)?([^/-]+)-[^/]+\.whl(?:[#?][^\[]*)?)(\[.*\])?", place) if is_a_place else None
        if wheel:
            # pip looks from the current folder, and people mostly run it in the file's.
            url = as_url(wheel[1] if "://" in wheel[1] or os.path.exists(wheel[1]) else str(folder / wheel[1]))
            text = f"{wheel[2]}{wheel[3] or ''} @ {url}" + (f" ; {marker}" if marker else "")
        elif is_a_place:
            self._not_judged[place] = NEEDS_A_BUILD
            return
        parse_requirement(text)
        into.append(text)

    def _take_options(self, line: str, folder: Path, into: list[str]) -> None:
        for option, value in _options(line):
            settings = self._settings
            changes: dict[str, dict[str, Any]] = {
                "index-url": {"index": value, "extra_indexes": (), "no_index": False},
                "extra-index-url": {"extra_indexes": (*settings.extra_indexes, value)},
                "find-links": {"find_links": (*settings.find_links, value if "://" in value else str(folder / value))},
                "trusted-host": {"trusted_hosts": (*settings.trusted_hosts, value)},
                "no-index": {"no_index": True},
            }
            self._settings = dataclasses.replace(settings, **changes.get(option, {}))
            self._prereleases |= option == "pre"
            if option in ("requirement", "constraint"):
                self._include(value, folder, into if option == "requirement" else self._constraints)
            elif option == "editable":
                self._not_judged[value] = NEEDS_A_BUILD

    def _include(self, place: str, folder: Path, into: list[str]) -> None:
        path = local_path(place) if "://" in place else folder / os.path.expanduser(place)
        if path is None:
            raise GpuFleetError(f"it includes {place}, which is not fetched. Download that file, and name the copy.")
        self.read(path, into)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins continued lines, drops comments, and expands ${NAME}."""
    first, pending = 0, ""
    for number, physical in enumerate([*text.split("\n"), ""], 1):
        first = first if pending else number
        line = re.sub(r"(^|\s)#.*", "", physical).rstrip()
        pending += line.removesuffix("\\")
        if not line.endswith("\\"):
            if pending.strip():
                yield first, re.sub(r"\$\{([A-Z0-9_]+)\}", lambda it: os.environ.get(it[1], it[0]), pending.strip())
            pending = ""


def _options(line: str) -> Iterator[tuple[str, str]]:
    try:
        words = shlex.split(line)
    except ValueError:
        raise GpuFleetError("a quotation mark is not closed.") from None
    while words:
        word = words.pop(0)
        option, _, value = (
            word[2:].partition("=") if word.startswith("--") else (_SHORT_OPTIONS.get(word[:2], ""), "", word[2:])
        )
        longer = [it for it in _WITH_A_VALUE | _FLAGS if it.startswith(option)]
        option = longer[0] if len(longer) == 1 else option  # pip takes --extra-index for --extra-index-url
        if option not in _WITH_A_VALUE | _FLAGS:
            raise GpuFleetError(
                f"{word.partition('=')[0]} is not an option of requirements files. Is this such a file?"
            )
        if option in _WITH_A_VALUE and not (value or words):
            raise GpuFleetError(f"{word} has no value.")
        yield option, value or (words.pop(0) if option in _WITH_A_VALUE else "")


def uv_project_settings(folder: Path, extras: Sequence[str], target: Target) -> IndexSettings:
    project, own = (
        read_user_file(file) if file.exists() else None for file in (folder / "pyproject.toml", folder / "uv.toml")
    )
    return uv_settings(project or "", own, markers=target.markers(), folder=folder.absolute(), extras=extras)


def table_of_project(folder: Path) -> Mapping[str, Any]:
    """The pyproject.toml in that folder, if there is one."""
    file = folder / "pyproject.toml"
    return parse_toml(read_user_file(file), str(file)) if file.exists() else {}


def default_groups(document: Mapping[str, Any]) -> list[str]:
    """Those of a pyproject.toml that `uv sync` installs."""
    names = document.get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
    return list(map(canonicalize_name, ["dev", *document.get("dependency-groups", ())] if names == "all" else names))


def lists_dependencies(folder: Path) -> bool:
    project = table_of_project(folder).get("project")
    return isinstance(project, dict) and bool(project.get("dependencies"))


def project_file(path: Path, extras: Sequence[str]) -> Wanted:
    """`extras` name extras or dependency groups. As with `uv sync`, the default groups are included."""
    document = parse_toml(read_user_file(path), str(path))
    project, tools = document.get("project", {}), document.get("tool", {})
    for tool, other in _OTHER_MANAGERS.items():
        if not {"dependencies", "pypi-dependencies", "source"}.isdisjoint(tools.get(tool, ())):
            raise GpuFleetError(f"{path} has packages or indexes under [tool.{tool}], which is not read. Give {other}.")
    if "dependencies" in project.get("dynamic", ()) or not ("project" in document or "dependency-groups" in document):
        other = "its poetry.lock" if "poetry" in tools else "its lock file or its requirements file"
        raise GpuFleetError(f"{path} does not list its dependencies under [project]. Give {other}.")
    uv, groups = tools.get("uv", {}), document.get("dependency-groups", {})
    optional = {
        canonicalize_name(name): texts for name, texts in {**groups, **project.get("optional-dependencies", {})}.items()
    }
    require_known_extras(path, extras, optional)
    chosen = [*extras, *default_groups(document)]
    texts = [*project.get("dependencies", ()), *uv.get("dev-dependencies", ())]
    texts = list(
        _expanded([*texts, *({"include-group": name} for name in chosen)], optional, project.get("name", ""), set())
    )
    overrides = list(map(parse_requirement, uv.get("override-dependencies", ())))
    sources = {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}
    is_uvs = "uv" in tools or any(path.with_name(name).exists() for name in ("uv.lock", "uv.toml"))
    of_pip = typed([])
    return Wanted(
        str(path),
        (lambda target: uv_project_settings(path.parent, chosen, target)) if is_uvs else of_pip.settings,
        [
            with_source
            for text in texts
            for overridden in _overridden(text, overrides)
            for with_source in _with_sources(overridden, sources, chosen, path.parent)
        ],
        uv.get("constraint-dependencies", ()) if is_uvs else of_pip.constraints,
        overrides,
        prereleases=uv.get("prerelease") == "allow",
        requires_python=project.get("requires-python", ""),
        folder=path.parent,
        other_extras=[name for name in optional if name not in chosen],
    )


def require_known_extras(path: Path, extras: Sequence[str], known: Mapping[Any, Any] | Sequence[str]) -> None:
    for extra in extras:
        if extra not in known:
            others = f"It has {', '.join(sorted(known))}." if known else "Leave out --extra."
            raise GpuFleetError(f"{path} has no extra or group named {extra}. {others}")


def _expanded(entries: Sequence[Any], optional: Mapping[Any, Any], project: str, seen: set[str]) -> Iterator[str]:
    """A group may include another group, and an extra another extra of the same project."""
    for entry in entries:
        requirement = parse_requirement(entry) if isinstance(entry, str) else None
        if requirement and canonicalize_name(requirement.name) != canonicalize_name(project):
            yield entry
            continue
        for name in map(canonicalize_name, requirement.extras if requirement else [entry["include-group"]]):
            if name not in seen:
                seen.add(name)
                yield from _expanded(optional.get(name, ()), optional, project, seen)


def _rewritten(requirement: Requirement, wish: str, marker: object) -> str:
    """With another specifier or a URL, and only where that marker holds too."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    markers = " and ".join(f"({it})" for it in (requirement.marker, marker) if it)
    return f"{requirement.name}{extras}{wish}" + (f" ; {markers}" if markers else "")


def _overridden(text: str, overrides: Sequence[Requirement]) -> list[str]:
    requirement = parse_requirement(text)
    own = [it for it in overrides if canonicalize_name(it.name) == canonicalize_name(requirement.name)]
    return [_rewritten(requirement, f" @ {it.url}" if it.url else str(it.specifier), it.marker) for it in own] or [text]


def _with_sources(text: str, sources: Mapping[Any, Any], chosen: Sequence[str], folder: Path) -> Iterator[str]:
    """A package may have a source for each platform or extra. The index settings have those that are indexes."""
    requirement = parse_requirement(text)
    listed = sources.get(canonicalize_name(requirement.name), [])
    for source in listed if isinstance(listed, list) else [listed]:
        is_chosen = all(canonicalize_name(source[key]) in chosen for key in ("extra", "group") if key in source)
        if is_chosen and "index" not in source:
            place = source.get("url") or source.get("git") or as_url(str(folder / source.get("path", requirement.name)))
            yield _rewritten(requirement, f" @ {place}", source.get("marker"))
            if "marker" not in source:
                return
    yield text
