"""The copies of NVIDIA's libraries in a set of folders."""

from __future__ import annotations

import os
from typing import Iterable, Mapping, Sequence

from .. import _versions
from .._families import Family, family_of, split_name
from .._files import is_within, list_folder
from .._loader.cache import default_folders
from .._loader.elf import soname_of
from .._model.compilers import Toolkit
from .._model.facts import Library
from .identity import header_version, include_folders, library_version
from .owners import Owners


def system_folders(cache: Mapping[str, Sequence[str]], toolkits: Sequence[Toolkit]) -> list[str]:
    """Those that the loader knows first, so that a copy is listed under the path that the loader would open."""
    cached = [os.path.dirname(path) for soname, paths in cache.items() if family_of(soname) for path in paths]
    in_toolkits = [f"{toolkit['path']}/{name}" for toolkit in toolkits for name in ("lib64", "extras/CUPTI/lib64")]
    return [*cached, *default_folders(), *in_toolkits, "/usr/local/lib"]


def distinct_folders(folders: Iterable[str]) -> list[str]:
    by_real_path: dict[str, str] = {}
    for folder in folders:
        by_real_path.setdefault(os.path.realpath(folder), folder)
    return list(by_real_path.values())


def find_libraries(
    folders: Iterable[str], owners: Owners, cache: Mapping[str, Sequence[str]], toolkits: Sequence[Toolkit]
) -> list[Library]:
    """One row for each copy of a component's main library."""
    rows: dict[str, Library] = {}
    for folder in folders:
        seen = set()
        for name in sorted(filter(_is_main_library, list_folder(folder)), key=len):
            path, family = os.path.join(folder, name), family_of(name)
            real = os.path.realpath(path)
            soname = soname_of(path)
            if family is None or soname is None or real in rows:
                continue
            version = library_version(path, owners)
            if (soname, version) in seen:  # a full copy where a link belongs
                continue
            seen.add((soname, version))
            owner = owners.of(path)
            toolkit = next((item["version"] for item in toolkits if is_within(real, item["path"])), None)
            rows[real] = {
                "component": family.component,
                "version": version,
                "soname": soname,
                "path": path,
                "origin": owner.origin,
                "package": owner.package,
                "cuda": owner.cuda or _versions.major(toolkit) or None,
                "on_loader_path": _loader_takes(real, soname, cache),
                "headers": _has_headers(folder, family, version),
            }
    return sorted(rows.values(), key=lambda row: (row["component"], row["path"]))


def _is_main_library(name: str) -> bool:
    family = family_of(name)
    return family is not None and split_name(name)[0] == family.stem and bool(split_name(name)[1])


def _loader_takes(real: str, soname: str, cache: Mapping[str, Sequence[str]]) -> bool:
    candidates = [*cache.get(soname, [])[:1], *(os.path.join(folder, soname) for folder in default_folders())]
    return next((os.path.realpath(path) for path in candidates if os.path.exists(path)), None) == real


def _has_headers(folder: str, family: Family, version: str | None) -> bool:
    for include in include_folders(folder):
        if os.path.exists(os.path.join(include, family.headers[0])):
            declared = header_version(include, family)
            return declared is None or _versions.agree(_versions.shorten(declared, 3), version)
    return False
