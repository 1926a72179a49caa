"""The Python packages in one site-packages folder, from their metadata. Nothing is imported."""

from __future__ import annotations

import itertools
import json
import os
import re
from typing import Container, Iterator, NamedTuple
from urllib.parse import unquote

from .._model.environment import Requirement
from .._nvidia.names import is_nvidia_wheel
from .._system.files import list_folder, read_bytes, read_text

_RECORD_LIMIT = 64 << 20
_MAX_FOLDERS = 3000  # how many are searched in a package that has no RECORD
_LIBRARY_ENDING = re.compile(rb'(\.so(?:\.[0-9.]+)?)"?,[^,\n]*,([0-9]{0,18})\r?$', re.MULTILINE)
_REQUIRES = re.compile(r"\nRequires-Dist: *([\w.-]+) *(?:\[([^\]\n]*)\])? *\(?([^;()\n]*)\)? *;? *(.*)")
_MODULE_FILE = re.compile(r"(?m)^((?:\w+/)*\w+)(?:\.py|\.cpython-[\w-]+\.so|\.abi3\.so),[^,\n]*,([0-9]*)")
# A private name, a fragment that lies deep in another package's folder, or a folder that was shipped by mistake.
_NOT_FOR_USERS = re.compile(
    r"(.*\.)?_|.*\..*\.|(tests?|testing|docs?|examples?|benchmarks?|scripts?|tools|build|setup|conftest)\b"
)
_SEPARATORS = re.compile(r"[-_.]+")


def canonical(name: str) -> str:
    return _SEPARATORS.sub("-", name).lower()


def site_folder_of(path: str) -> str | None:
    found = re.match(r"(.*/(?:site|dist)-packages)/", path, re.DOTALL)
    return found.group(1) if found else None


class Requires(NamedTuple):
    name: str
    specifier: str
    marker: str
    extras: str  # what stands in brackets after the name

    def needed_for(self) -> set[str]:
        """The extras of the package that has this line, which bring it in. Empty if it is always required."""
        return set(map(canonical, re.findall(r"""extra *== *['"]([^'"]+)""", self.marker)))


class Distribution:
    def __init__(self, site: str, folder: str) -> None:
        name, version, *_ = [*folder.rpartition(".")[0].split("-"), ""]
        self.name, self.version = canonical(name), version
        self.site = site
        self.folder = os.path.join(site, folder)
        self._metadata: str | None = None
        self._requires: list[Requires] | None = None
        self._libraries: dict[str, int | None] | None = None
        if not version:  # `setup.py develop` leaves a bare NAME.egg-info
            self.version = "".join(re.findall(r"(?m)^Version: *(\S+)", self.metadata())[:1])

    @property
    def is_nvidia(self) -> bool:
        return is_nvidia_wheel(self.name)

    def installer(self) -> str:
        return read_text(f"{self.folder}/INSTALLER", 64).strip()

    def is_from_url(self) -> bool:
        """conda's packages have such a record too, of the folder that they were built in."""
        return os.path.exists(f"{self.folder}/direct_url.json") and self.installer() != "conda"

    def metadata(self) -> str:
        """Returns the metadata's headers, without the long description."""
        if self._metadata is None:
            text = read_text(f"{self.folder}/METADATA", 1 << 18) or read_text(f"{self.folder}/PKG-INFO", 1 << 18)
            self._metadata = text.replace("\r\n", "\n").partition("\n\n")[0]
        return self._metadata

    def requires(self) -> list[Requires]:
        if self._requires is None:
            self._requires = [
                Requires(canonical(name), specifier.replace(" ", ""), marker.strip(), extras)
                for name, extras, specifier, marker in _REQUIRES.findall(self.metadata())
            ]
        return self._requires

    def nvidia_requirements(self) -> list[Requirement]:
        return [
            {"name": item.name, "specifier": item.specifier, "optional": "extra" in item.marker}
            for item in self.requires()
            if item.name.startswith("nvidia")
        ]

    def libraries(self) -> dict[str, int | None]:
        """The shared libraries that its RECORD lists, with their sizes."""
        if self._libraries is None:
            record = read_bytes(f"{self.folder}/RECORD", _RECORD_LIMIT)
            self._libraries = {}
            # A framework's RECORD has ten thousand lines, so only the lines that name a library are parsed.
            for found in _LIBRARY_ENDING.finditer(record):
                name = record[record.rfind(b"\n", 0, found.start()) + 1 : found.end(1)].lstrip(b'"')
                path = os.path.normpath(os.path.join(self.site, os.fsdecode(name)))
                self._libraries[path] = int(found[2]) if found[2] else None
        return self._libraries

    def record(self) -> str:
        return read_text(f"{self.folder}/RECORD", _RECORD_LIMIT)

    def modules(self) -> list[str]:
        """What users import: the module that is named like the distribution, or else each that has code."""
        record = self.record()
        sizes = {path: size for path, size in _MODULE_FILE.findall(record) if not path.startswith("__editable__")}
        names = {_importable_part(path, sizes) for path, size in sizes.items() if size != "0"}
        listed = read_text(f"{self.folder}/top_level.txt", 1 << 16).split()
        if not names and (self.source() or not record):
            names = {name for name in listed or [self.name.replace("-", "_")] if name.isidentifier()}
        public = sorted(name for name in names if not _NOT_FOR_USERS.match(name))
        return [name for name in public if canonical(name) == self.name] or public

    def source(self) -> str | None:
        """The folder of an editable install."""
        if self.folder.endswith(".egg-info"):
            return None if site_folder_of(self.folder) else self.site
        try:
            origin = json.loads(read_text(f"{self.folder}/direct_url.json", 1 << 16) or "{}")
            return unquote(origin["url"].partition("file://")[2]) or None if origin["dir_info"]["editable"] else None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return None

    def unlisted_libraries(self) -> list[str]:
        """Finds the libraries of an editable install or an egg, which no RECORD lists."""
        source = self.source()
        if not source and (not self.folder.endswith(".egg-info") or self.site.startswith("/usr/lib/")):
            return []
        tops = read_text(f"{self.folder}/top_level.txt", 1 << 16).split() or [self.name.replace("-", "_")]
        homes = [source, f"{source}/src", f"{source}/python"] if source else [self.site]
        beside = [f"{home}/{name}" for home in homes for name in list_folder(home) if name.partition(".")[0] in tops]
        return [path for top in beside for path in _files_under(top) if path.endswith(".so")]


def _importable_part(path: str, files: Container[str]) -> str:
    """The topmost package on the way to a file. A folder with no __init__.py is only a namespace, as `cuda` is."""
    parts = path.split("/")
    depth = next((end for end in range(1, len(parts)) if "/".join([*parts[:end], "__init__"]) in files), len(parts))
    return ".".join(parts[:depth])


def _files_under(path: str) -> Iterator[str]:
    yield path
    for folder, _, names in itertools.islice(os.walk(path), _MAX_FOLDERS):
        yield from (f"{folder}/{name}" for name in sorted(names))


class Site:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.distributions = [
            Distribution(folder, name) for name in list_folder(folder) if name.endswith((".dist-info", ".egg-info"))
        ]

    def claimants_of(self, path: str) -> list[Distribution]:
        top = canonical(re.split(r"[/.]", os.path.relpath(path, self.folder))[0])
        return [
            distribution
            for distribution in self.distributions
            if (distribution.is_nvidia or distribution.name.startswith(top)) and path in distribution.libraries()
        ]

    def owner_of(self, path: str) -> Distribution | None:
        """If several wheels list the file, the owner is the one whose RECORD has its actual size."""
        size = os.path.getsize(path) if os.path.exists(path) else None
        return next((it for it in self.claimants_of(path) if it.libraries()[path] in (size, None)), None)
