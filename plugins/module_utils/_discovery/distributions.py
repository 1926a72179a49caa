"""The Python packages in one site-packages folder, from their metadata. Nothing is imported."""

from __future__ import annotations

import os
import re

from .._files import list_folder, read_text
from .._model.framework import Requirement
from .._nvidia_names import is_nvidia_wheel


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def site_folder_of(path: str) -> str | None:
    found = re.match(r"(.*/(?:site|dist)-packages)/", path)
    return found.group(1) if found else None


class Distribution:
    def __init__(self, site: str, folder: str) -> None:
        name, version, *_ = [*folder.rpartition(".")[0].split("-"), ""]
        self.name, self.version = canonical(name), version
        self.site = site
        self._folder = os.path.join(site, folder)
        self._libraries: dict[str, int | None] | None = None

    @property
    def is_nvidia(self) -> bool:
        return is_nvidia_wheel(self.name)

    def metadata(self) -> str:
        """The headers, without the long description."""
        text = read_text(f"{self._folder}/METADATA", 1 << 18) or read_text(f"{self._folder}/PKG-INFO", 1 << 18)
        return text.replace("\r\n", "\n").partition("\n\n")[0]

    def nvidia_requirements(self) -> list[Requirement]:
        rows = re.findall(r"(?m)^Requires-Dist: (nvidia[\w.-]+) *\(?([^;()\n]*)\)?(.*)", self.metadata())
        return [
            {"name": canonical(name), "specifier": specifier.replace(" ", ""), "optional": "extra" in marker}
            for name, specifier, marker in rows
        ]

    def libraries(self) -> dict[str, int | None]:
        """The shared libraries that its RECORD lists, with their sizes."""
        if self._libraries is None:
            rows = [line.rsplit(",", 2) for line in read_text(f"{self._folder}/RECORD").splitlines() if ".so" in line]
            self._libraries = {
                os.path.normpath(os.path.join(self.site, row[0].strip('"'))): _size(row[2])
                for row in rows
                if len(row) == 3 and re.search(r"\.so(\.[0-9.]+)?\"?$", row[0])
            }
        return self._libraries


def _size(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


class Site:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.distributions = [
            Distribution(folder, name) for name in list_folder(folder) if name.endswith((".dist-info", ".egg-info"))
        ]

    def owner_of(self, path: str) -> Distribution | None:
        """Of wheels that claim one file, the one whose recorded size it has."""
        top = canonical(re.split(r"[/.]", os.path.relpath(path, self.folder))[0])
        claimants = [
            distribution
            for distribution in self.distributions
            if (distribution.is_nvidia or distribution.name.startswith(top)) and path in distribution.libraries()
        ]
        size = os.path.getsize(path) if os.path.exists(path) else None
        matching = [distribution for distribution in claimants if distribution.libraries()[path] in (size, None)]
        return matching[0] if matching else None
