"""Reads uv.lock, pylock.toml and poetry.lock. Nothing is resolved: a host gets exactly what the file has for it."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import Version

from ...module_utils._errors import GpuFleetError
from .._catalog.index_client import CONNECTIONS, as_url
from .._catalog.index_pages import Link, link_to
from .._catalog.index_settings import parse_toml
from .._catalog.python_index import OTHER_SYSTEMS, IndexSettings, PythonIndex, Release, Target, best_files, pip_settings
from .._catalog.resolver import UNKNOWN_VERSION, Unresolvable
from .requirements_files import default_groups, require_known_extras, table_of_project, uv_project_settings
from .wanted import Wanted, read_user_file

Table = Mapping[str, Any]


class _Locked(NamedTuple):
    project: str
    version: str
    wheels: Sequence[Link]
    has_source: bool
    look_up_at: str | None = None  # if the file names its wheels without URLs: their index, or "" for the usual one


def lock_file(path: Path, extras: Sequence[str]) -> Wanted:
    """The format is told by the content, since people keep copies under other names."""
    document = parse_toml(read_user_file(path), str(path))
    with explaining_damage(path):
        if "lock-version" in document:
            return _pylock(path, document, extras)
        if "lock-version" in document.get("metadata", {}) or "content-hash" in document.get("metadata", {}):
            return _poetry_lock(path, document, extras)
        if "version" in document and "package" in document and "requires-python" in document:
            return _uv_lock(path, document, extras)
    raise GpuFleetError(
        f"{path} is not a whole uv.lock, pylock.toml or poetry.lock. Lock again, or export its requirements."
    )


@contextlib.contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise GpuFleetError(f"{path} is damaged: {cause}. Restore it, or write it again.") from error


def _require_format(path: Path, version: object, newest: int) -> None:
    if int(str(version).partition(".")[0]) > newest:
        raise GpuFleetError(
            f"{path} has format {version}, which is too new. Upgrade gpufleet, or export its requirements."
        )


def _locked(path: Path, packages: Callable[[Target], Sequence[_Locked]]) -> Callable[[PythonIndex], dict[str, Release]]:
    def releases(index: PythonIndex) -> dict[str, Release]:
        with explaining_damage(path):
            locked = packages(index.target)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return {it.project: it for it in pool.map(lambda package: _release(package, index), locked)}

    return releases


def _release(package: _Locked, index: PythonIndex) -> Release:
    links, target = package.wheels, index.target
    if package.look_up_at is not None and best_files(package.project, links, target):
        names = {link.name for link in links}
        links = [link for link in index.links(package.project, package.look_up_at or None) if link.name in names]
        if not links:
            raise GpuFleetError(f"The index lacks the locked {package.project} {package.version}. Check its settings.")
    wheel = next((it.wheel for it in best_files(package.project, links, target)), None)
    if wheel:
        return index.release_of(wheel)
    if package.has_source:
        return Release(package.project, package.version)
    raise Unresolvable(
        f"The locked {package.project} {package.version} has no wheel for Python {target.python}, "
        f"{target.architecture} and glibc {target.glibc}."
    )


def _holds(marker: str | None, target: Target, chosen: Collection[str]) -> bool:
    """A lock file's marker may ask about several extras and groups at once, each tool in its own way."""

    def answer(found: re.Match[str]) -> str:
        is_negated = "!=" in found[0] or " not " in found[0]
        return (
            "os_name == 'posix'"
            if (canonicalize_name(found[1] or found[2]) in chosen) != is_negated
            else "os_name == ''"
        )

    asks = r"""\bextra *[=!]= *["']([^"']*)["']|["']([^"']*)["'] +(?:not +)?in +(?:extras|dependency_groups)\b"""
    return not marker or Marker(re.sub(asks, answer, marker)).evaluate(target.markers())


def _link(file: Table, folder: Path) -> Link:
    place = file.get("url") or as_url(str(folder / (file.get("path") or file["filename"])))
    link = link_to(place)._replace(size=file.get("size"))
    return link._replace(name=file.get("name") or file.get("filename") or link.name)


def _uv_lock(path: Path, document: Table, extras: Sequence[str]) -> Wanted:
    _require_format(path, document["version"], 1)
    # The manifest has what a script requires, and the groups of a root that is no project.
    manifest = document.get("manifest", {})
    members = [
        it
        for it in document["package"]
        if "." in (it["source"].get("editable"), it["source"].get("virtual"))
        or it["name"] in manifest.get("members", ())
    ]
    if not (members or manifest.keys() & {"requirements", "dependency-groups"}):
        raise ValueError("it has no entry for the project")
    tops = [*members, manifest]
    known = {name for it in tops for key in _UV_OPTIONAL for name in it.get(key, {})}
    require_known_extras(path, extras, sorted(known))
    chosen = [*extras, *default_groups(table_of_project(path.parent))]
    # uv writes conflicting extras into markers under such names.
    coded = [
        f"{kind}-{len(it['name'])}-{it['name']}-{name}"
        for it in members
        for name in chosen
        for kind in ("extra", "group")
    ]

    def packages(target: Target) -> list[_Locked]:
        reached = _walk_uv(document["package"], tops, chosen, lambda marker: _holds(marker, target, coded))
        return [_uv_package(it, path.parent) for it in reached if not {"editable", "virtual"} & set(it["source"])]

    return Wanted(
        str(path),
        lambda target: uv_project_settings(path.parent, extras, target),
        locked=_locked(path, packages),
        requires_python=document["requires-python"],
        folder=path.parent,
        other_extras=sorted(known - set(chosen)),
    )


_UV_OPTIONAL = ("optional-dependencies", "dev-dependencies", "dependency-groups")


def _walk_uv(
    packages: Sequence[Table], tops: Sequence[Table], chosen: Sequence[str], holds: Callable[[str | None], bool]
) -> list[Table]:
    edges = [edge for it in tops for edge in (*it.get("dependencies", ()), *it.get("requirements", ()))]
    edges += [edge for it in tops for key in _UV_OPTIONAL for name in chosen for edge in it.get(key, {}).get(name, ())]
    reached: dict[str, Table] = {}
    seen: set[tuple[int, str]] = set()
    for edge in edges:
        if not holds(edge.get("marker")):
            continue
        named = [
            it
            for it in packages
            if all(it.get(key) == edge[key] for key in ("name", "version", "source") if key in edge)
        ]
        if not named:
            raise ValueError(f"it has no entry for {edge['name']}")
        fitting = (it for it in named if any(map(holds, it.get("resolution-markers", [None]))))
        package = next(fitting, named[0])
        reached[package["name"]] = package
        for extra in ("", *edge.get("extra", edge.get("extras", ()))):
            if (id(package), extra) not in seen:
                seen.add((id(package), extra))
                edges += (
                    package.get("optional-dependencies", {}).get(extra, ())
                    if extra
                    else package.get("dependencies", ())
                )
    return list(reached.values())


def _uv_package(package: Table, folder: Path) -> _Locked:
    source, files = package["source"], package.get("wheels", ())
    if "path" in source:
        files = [{**file, "path": source["path"]} for file in files]
    home = folder / source["registry"] if "://" not in source.get("registry", "://") else folder
    wheels = [_link(file, home) for file in files]
    return _Locked(package["name"], package.get("version", UNKNOWN_VERSION), wheels, "sdist" in package or not wheels)


def _pylock(path: Path, document: Table, extras: Sequence[str]) -> Wanted:
    _require_format(path, document["lock-version"], 1)
    known = [*document.get("extras", ()), *document.get("dependency-groups", ())]
    require_known_extras(path, extras, known)
    chosen = [*extras, *document.get("default-groups", ())]

    def packages(target: Target) -> list[_Locked]:
        locked = []
        for it in document["packages"]:
            if _holds(it.get("marker"), target, chosen):
                links = [
                    _link(file, path.parent) for file in [*it.get("wheels", ()), *filter(None, [it.get("archive")])]
                ]
                wheels = [link for link in links if link.name.endswith(".whl")]
                version = it.get("version", UNKNOWN_VERSION)
                locked.append(_Locked(canonicalize_name(it["name"]), version, wheels, "sdist" in it or not wheels))
        return locked

    return Wanted(
        str(path),
        lambda _: pip_settings(),
        locked=_locked(path, packages),
        requires_python=document.get("requires-python", ""),
        folder=path.parent,
        other_extras=[name for name in known if name not in chosen],
    )


def _poetry_lock(path: Path, document: Table, extras: Sequence[str]) -> Wanted:
    metadata, entries, optional = document["metadata"], document.get("package", ()), document.get("extras", {})
    _require_format(path, metadata.get("lock-version", 1), 2)
    require_known_extras(path, extras, optional)
    sources = {it["name"]: it["source"]["url"] for it in entries if it.get("source", {}).get("type") == "legacy"}

    def settings(_: Target) -> IndexSettings:
        return dataclasses.replace(pip_settings(), by_project={canonicalize_name(it): sources[it] for it in sources})

    def packages(target: Target) -> list[_Locked]:
        if any("groups" in it for it in entries):
            taken = [it for it in entries if any(_holds(marker, target, extras) for marker in _poetry_markers(it))]
        else:
            taken = _walk_old_poetry(entries, [name for extra in extras for name in optional[extra]], target)
            # The file lacks the markers of the project's own dependencies, so their files must tell.
            taken = [it for it in taken if not _is_for_other_systems(_poetry_files(it, metadata))]
        newest = {canonicalize_name(it["name"]): it for it in sorted(taken, key=lambda it: Version(it["version"]))}
        return [_poetry_package(name, it, metadata, path.parent) for name, it in newest.items()]

    return Wanted(
        str(path),
        settings,
        locked=_locked(path, packages),
        requires_python=_as_specifier(metadata.get("python-versions", "")),
        folder=path.parent,
        other_extras=[name for name in optional if name not in extras],
    )


def _poetry_markers(package: Table) -> list[str | None]:
    """There is one marker, or one for each of some groups."""
    markers = package.get("markers")
    return [markers.get(group) for group in package["groups"]] if isinstance(markers, dict) else [markers]


def _walk_old_poetry(entries: Sequence[Table], of_extras: Sequence[str], target: Target) -> list[Table]:
    """Before Poetry 2, only the edges have markers. A package is left out if no edge that leads to it holds."""
    edges = [
        (
            canonicalize_name(it["name"]),
            canonicalize_name(name),
            rule.get("markers") if isinstance(rule, dict) else None,
        )
        for it in entries
        for name, rules in it.get("dependencies", {}).items()
        for rule in (rules if isinstance(rules, list) else [rules])
    ]
    required = {name for _, name, _ in edges}
    names = [canonicalize_name(it["name"]) for it in entries if not it.get("optional")]
    names = [name for name in names if name not in required] + list(map(canonicalize_name, of_extras))
    for user in names:
        for _, name, marker in (edge for edge in edges if edge[0] == user):
            # The file has an extra's requirements only if something asked for that extra.
            if name not in names and _holds(marker, target, re.findall(r'extra == "([^"]*)"', marker or "")):
                names.append(name)
    fitting = (it for it in entries if target.has_python(_as_specifier(it.get("python-versions", ""))))
    return [it for it in fitting if canonicalize_name(it["name"]) in names]


def _poetry_files(package: Table, metadata: Table) -> list[str]:
    return [file["file"] for file in package.get("files") or metadata.get("files", {}).get(package["name"], ())]


def _is_for_other_systems(names: Sequence[str]) -> bool:
    return bool(names) and all(map(OTHER_SYSTEMS.search, names))


def _poetry_package(name: str, package: Table, metadata: Table, folder: Path) -> _Locked:
    source = package.get("source", {})
    names = _poetry_files(package, metadata)
    if source.get("url", "").endswith(".whl"):
        return _Locked(
            name,
            package["version"],
            [_link({"url" if "://" in source["url"] else "path": source["url"]}, folder)],
            False,
        )
    wheels = [link_to(file) for file in names if file.endswith(".whl")]
    return _Locked(name, package["version"], wheels, len(wheels) < len(names) or not names, source.get("url", ""))


def _as_specifier(versions: str) -> str:
    """Poetry's ^3.10 and ~3.10. Its other forms are pip's, or are ignored where they are read."""
    caret, tilde = re.fullmatch(r"\^([0-9.]+)", versions), re.fullmatch(r"~?(3\.[0-9]+)", versions)
    return f">={caret[1]}" if caret else f"=={tilde[1]}.*" if tilde else versions
