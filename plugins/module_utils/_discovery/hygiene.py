"""What is wrong with files where they lie, whoever loads them: links, sonames, and which header comes first."""

from __future__ import annotations

import os
import platform
import re
from typing import Iterable, Iterator, Sequence

from .. import _versions
from .._families import FAMILIES, family_of, split_name
from .._files import link_target, list_folder
from .._loader.elf import soname_of
from .._model.facts import FileFault, Header
from .identity import header_version


def file_faults(folders: Iterable[str]) -> Iterator[FileFault]:
    for folder in folders:
        names = [name for name in list_folder(folder) if family_of(name)]
        for name in names:
            fault = _fault(folder, name, names)
            if fault:
                yield {"kind": fault[0], "path": os.path.join(folder, name), "target": fault[1]}


def _fault(folder: str, name: str, names: Sequence[str]) -> tuple[str, str] | None:
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        return "dangling", link_target(path) or ""
    stem, suffix = split_name(name)
    if suffix.count(".") >= 2:  # the end of a chain, whose number is the release's and may be anything
        return None
    soname = soname_of(path)
    if soname is None:
        return None
    its_stem, its_suffix = split_name(soname)
    # The hash that auditwheel gives a vendored copy is no part of its name.
    is_other = its_stem != stem and re.sub(r"-[0-9a-f]{8}$", "", its_stem) != stem
    if is_other or (suffix and _versions.major(its_suffix) != _versions.major(suffix)):
        return "soname", soname
    if not os.path.islink(path):
        for other in sorted(names, key=len, reverse=True):
            twin = os.path.join(folder, other)
            is_longer_file = other.startswith(f"{name}.") and not os.path.islink(twin)
            if is_longer_file and soname_of(twin) == soname and os.path.getsize(twin) == os.path.getsize(path):
                return "copy", other
    return None


def find_headers(first: Sequence[str]) -> list[Header]:
    """Each component's main header, in the order in which a compiler would come to them."""
    rows: dict[str, Header] = {}
    for folder in (*first, "/usr/local/include", f"/usr/include/{platform.machine()}-linux-gnu", "/usr/include"):
        for family in FAMILIES.values():
            path = os.path.join(folder, family.headers[0])
            if os.path.isfile(path):
                row: Header = {"component": family.component, "version": header_version(folder, family), "path": path}
                rows.setdefault(os.path.realpath(path), row)
    return list(rows.values())
