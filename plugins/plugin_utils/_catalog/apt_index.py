"""The Packages index of a flat apt repository. It only guides the plan: the host's apt checks the signature."""

from __future__ import annotations

import operator
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._errors import GpuFleetError
from .._run_cache import RunCache
from .mirror import NVIDIAS_SERVER, Mirror, path_within

FETCHED = "gpufleet-fetched.txt"  # by which a folder of mirror.yml says which packages of the signed index it has
_LIMIT = 256 << 20
_RELATIONS = {"=": operator.eq, ">=": operator.ge, "<=": operator.le, ">>": operator.gt, "<<": operator.lt}
_FIELD = re.compile(r"(?m)^(Package|Version|Depends|Pre-Depends|SHA256|Size|Filename): *(.*(?:\n[ \t].*)*)")
_DEPENDENCY = re.compile(r"\s*([a-z0-9][a-z0-9.+-]*)(?::\w+)?\s*(?:\(\s*(=|>=|<=|>>|<<)\s*([^\s)]+)\s*\))?")


class Dependency(NamedTuple):
    name: str
    relation: str | None = None
    version: str | None = None

    def allows(self, version: str) -> bool:
        return not (self.relation and self.version) or _RELATIONS[self.relation](order(version), order(self.version))


class Package(NamedTuple):
    name: str
    version: str
    depends: str
    sha256: str
    size: int
    path: str

    def dependencies(self) -> Iterator[list[Dependency]]:
        """Each with its alternatives."""
        for entry in self.depends.split(","):
            found = filter(None, map(_DEPENDENCY.match, entry.split("|")))
            yield [Dependency(*match.groups()) for match in found]


Index = dict[str, list[Package]]  # the newest version first


def order(version: str) -> list[list[int]]:
    """By the numbers of its upstream part and of its revision, which is dpkg's order for NVIDIA's versions."""
    return [[int(number) for number in re.findall("[0-9]{1,18}", part)] for part in version.split("-", 1)]


def read_index(mirror: Mirror, folder: str, cache: RunCache) -> Index | None:
    """None if the mirror has no such repository."""
    url = f"{mirror.url}/{folder}/Packages"
    rows = cache.once(f"index {url}", lambda: _rows(mirror, url))
    if rows is None:
        return None
    index: Index = defaultdict(list)
    for package in sorted((Package(*row) for row in rows), key=lambda item: order(item.version), reverse=True):
        index[package.name].append(package)
    return dict(index)


def _rows(mirror: Mirror, url: str) -> list[Package] | None:
    packed = mirror.small_file(f"{url}.gz")
    try:
        data = mirror.small_file(url) if packed is None else _inflated(packed)
        packages = None if data is None else parse(data.decode("utf-8-sig", "replace"))
    except (zlib.error, KeyError, ValueError) as error:
        raise GpuFleetError(
            f"{url} is no sound index of packages ({error}). Check the mirror and the proxy."
        ) from error
    fetched = None if mirror.url == NVIDIAS_SERVER else mirror.small_file(f"{url.rpartition('/')[0]}/{FETCHED}")
    paths = set((fetched or b"").decode("utf-8-sig", "replace").split())
    return packages and [package for package in packages if fetched is None or package.path in paths]


def _inflated(packed: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    data = inflater.decompress(packed, _LIMIT)
    if not inflater.eof:
        raise ValueError(f"it is cut short, or larger than {_LIMIT >> 20} MiB")
    return data


def parse(text: str) -> list[Package]:
    packages = []
    for stanza in filter(str.strip, text.replace("\r\n", "\n").split("\n\n")):
        fields = {name: value.strip() for name, value in _FIELD.findall(stanza)}
        depends = ",".join(filter(None, (fields.get("Pre-Depends"), fields.get("Depends"))))
        file = fields["SHA256"], int(fields["Size"]), path_within(fields["Filename"])
        packages.append(Package(fields["Package"], fields["Version"], depends, *file))
    return packages
