"""The Packages index of a flat apt repository."""

from __future__ import annotations

import re
import zlib

from ...module_utils._errors import GpuFleetError
from .mirror import Mirror, path_within
from .package_index import INDEX_LIMIT, Dependency, IndexFile, IndexFormat, Package

_FIELD = re.compile(r"(?m)^(Package|Version|Depends|Pre-Depends|SHA256|Size|Filename): *(.*(?:\n[ \t].*)*)")
_DEPENDENCY = re.compile(r"\s*([a-z0-9][a-z0-9.+-]*)(?::\w+)?\s*(?:\(\s*(=|>=|<=|>>|<<)\s*([^\s)]+)\s*\))?")


def _packages(mirror: Mirror, url: str) -> list[Package] | None:
    packed = mirror.small_file(f"{url}/Packages.gz")
    try:
        data = mirror.small_file(f"{url}/Packages") if packed is None else _inflated(packed)
        return None if data is None else parse(data.decode("utf-8-sig", "replace"))
    except (zlib.error, KeyError, ValueError) as error:
        raise GpuFleetError(
            f"{url}/Packages is no sound index of packages ({error}). Check the mirror and the proxy."
        ) from error


def _files(_mirror: Mirror, _url: str) -> list[IndexFile]:
    return [IndexFile(name) for name in ("Packages", "Packages.gz", "Release", "Release.gpg", "InRelease")]


def _inflated(packed: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    data = inflater.decompress(packed, INDEX_LIMIT)
    if not inflater.eof:
        raise ValueError(f"it is cut short, or larger than {INDEX_LIMIT >> 20} MiB")
    return data


def parse(text: str) -> list[Package]:
    packages = []
    for stanza in filter(str.strip, text.replace("\r\n", "\n").split("\n\n")):
        fields = {name: value.strip() for name, value in _FIELD.findall(stanza)}
        entries = ",".join(filter(None, (fields.get("Pre-Depends"), fields.get("Depends")))).split(",")
        found = (filter(None, map(_DEPENDENCY.match, entry.split("|"))) for entry in entries if entry)
        depends = [[Dependency(*match.groups()) for match in alternatives] for alternatives in found]
        file = fields["SHA256"], int(fields["Size"]), path_within(fields["Filename"])
        packages.append(Package(fields["Package"], fields["Version"], depends, *file))
    return packages


APT = IndexFormat(_packages, _files)
