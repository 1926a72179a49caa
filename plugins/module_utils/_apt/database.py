"""What dpkg's database says, read from its files."""

from __future__ import annotations

import re
from typing import Callable, Iterable

from .._files import list_folder, read_text
from .._model.records import SourceEntry
from .._nvidia_names import is_cuda_package
from .._packages.database import Database, InstalledPackage
from .._processes import run
from . import sources

FOLDER = "/var/lib/dpkg"
CONFIG_FILES = "config-files"  # the state of a package that was removed and not purged

_NAME = re.compile(r"(?m)^Package: (.*)")
_TIMEOUT = 30


class Dpkg(Database):
    manager = "apt"

    def packages(self, is_wanted: Callable[[str], bool] = bool) -> dict[str, InstalledPackage]:
        recorded = self.recorded(is_wanted)
        return {name: item for name, item in recorded.items() if item.state not in ("not-installed", CONFIG_FILES)}

    def recorded(self, is_wanted: Callable[[str], bool]) -> dict[str, InstalledPackage]:
        """Also those that were removed. After an interruption, the newest records are in updates/."""
        files = ["status", *(f"updates/{name}" for name in list_folder(f"{FOLDER}/updates") if name.isdigit())]
        found = {}
        for file in files:
            for stanza in read_text(f"{FOLDER}/{file}", 64 << 20).split("\n\n"):
                name = _NAME.search(stanza)
                if not (name and is_wanted(name[1])):
                    continue
                fields = dict(re.findall(r"(?m)^(Status|Version|Architecture): (.*)", stanza))
                if fields.get("Architecture") not in ("i386", "armhf"):
                    status = fields.get("Status", "")
                    found[name[1]] = InstalledPackage(
                        fields.get("Version", ""), status.rpartition(" ")[2], status.startswith("hold")
                    )
        return found

    def cuda_packages(self) -> dict[str, InstalledPackage]:
        """Most hosts have none, and the names of the lists tell that sooner than the status file does."""
        return super().cuda_packages() if any(map(is_cuda_package, list_folder(f"{FOLDER}/info"))) else {}

    def files(self, names: Iterable[str]) -> dict[str, list[str]]:
        ends = (".list", ":amd64.list", ":arm64.list")
        return {name: "".join(read_text(f"{FOLDER}/info/{name}{end}") for end in ends).splitlines() for name in names}

    def upgrades(self, names: list[str]) -> dict[str, str]:
        unwritten = ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
        policy = run(["apt-cache", *unwritten, "policy", *names], _TIMEOUT).stdout
        found = re.findall(r"(?m)^([^\s:]+)\S*:\n +Installed: \S+\n +Candidate: (\S+)", policy)
        return {name: version for name, version in found if name in names}

    def conflicts(self) -> list[list[SourceEntry]]:
        return [
            [{"url": it.url, "file": it.file, "lines": [it.first, it.last], "signed_by": _key(it)} for it in group]
            for group in sources.conflicts(sources.entries(sources.files()))
        ]


def _key(entry: sources.AptEntry) -> str | None:
    return "a key in the file itself" if "\n" in entry.signed_by else entry.signed_by or None
