"""The copies of NVIDIA's libraries and headers in a set of folders, with their faulty links and sonames."""

from __future__ import annotations

import os
import platform
import re
from typing import Iterable, Iterator, Mapping, Sequence

from .. import _versions
from .._loader.cache import default_folders
from .._loader.elf import soname_of
from .._model.compilers import Toolkit
from .._model.facts import FileFault, Header, Library
from .._nvidia.families import FAMILIES, Family, family_of, split_name
from .._system.files import is_within, link_target, list_folder
from .identity import header_version, include_folders, library_version
from .owners import Owners


def system_folders(cache: Mapping[str, Sequence[str]], toolkits: Sequence[Toolkit]) -> list[str]:
    """Lists the loader's own folders first, so that each copy is reported under the path that the loader opens."""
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


def file_faults(folders: Iterable[str], owners: Owners) -> Iterator[FileFault]:
    """A wheel's file that has become another library is a fault of each job that loads it, and so is not listed."""
    for folder in folders:
        names = [name for name in list_folder(folder) if family_of(name)]
        for name in names:
            path, fault = os.path.join(folder, name), _fault(folder, name, names)
            if fault and not (fault[0] == "soname" and owners.was_replaced(path)):
                yield {"kind": fault[0], "path": path, "target": fault[1]}


def is_named_for(name: str, soname: str) -> bool:
    """Whether a file of this name may hold the library with that soname."""
    (stem, suffix), (its_stem, its_suffix) = split_name(name), split_name(soname)
    # The hash that auditwheel gives a vendored copy is no part of its name.
    is_the_same = stem in (its_stem, re.sub(r"-[0-9a-f]{8}$", "", its_stem))
    return is_the_same and (not suffix or _versions.major(its_suffix) == _versions.major(suffix))


def _fault(folder: str, name: str, names: Sequence[str]) -> tuple[str, str] | None:
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        return "dangling", link_target(path) or ""
    if split_name(name)[1].count(".") >= 2:  # a full version is the release's, which need not match the soname
        return None
    soname = soname_of(path)
    if soname is None:
        return None
    if not is_named_for(name, soname):
        return "soname", soname
    if not os.path.islink(path):
        for other in sorted(names, key=len, reverse=True):
            twin = os.path.join(folder, other)
            is_longer_file = other.startswith(f"{name}.") and not os.path.islink(twin)
            if is_longer_file and soname_of(twin) == soname and os.path.getsize(twin) == os.path.getsize(path):
                return "copy", other
    return None


def find_headers(first: Sequence[str]) -> list[Header]:
    """Finds each component's main header, in the compiler's search order."""
    rows: dict[str, Header] = {}
    for folder in (*first, "/usr/local/include", f"/usr/include/{platform.machine()}-linux-gnu", "/usr/include"):
        for family in FAMILIES.values():
            path = os.path.join(folder, family.headers[0])
            if os.path.isfile(path):
                row: Header = {"component": family.component, "version": header_version(folder, family), "path": path}
                rows.setdefault(os.path.realpath(path), row)
    return list(rows.values())
