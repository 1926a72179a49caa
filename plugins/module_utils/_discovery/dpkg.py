"""What dpkg's database says, read from its files."""

from __future__ import annotations

import os
import re
from typing import Callable, NamedTuple

from .._files import list_folder, read_text

FOLDER = "/var/lib/dpkg"

_NAME = re.compile(r"(?m)^Package: (.*)")


class Package(NamedTuple):
    version: str
    state: str  # installed, or where dpkg was interrupted: half-installed, unpacked and so on
    is_held: bool


def packages(is_wanted: Callable[[str], bool] = bool) -> dict[str, Package]:
    """Those that have files on the host. After an interruption, the newest records are in updates/."""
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
                found[name[1]] = Package(
                    fields.get("Version", ""), status.rpartition(" ")[2], status.startswith("hold")
                )
    return {name: item for name, item in found.items() if item.state not in ("not-installed", "config-files")}


def installed(is_wanted: Callable[[str], bool] = bool) -> dict[str, str]:
    return {name: item.version for name, item in packages(is_wanted).items() if item.state == "installed"}


def libraries_of(name: str) -> list[str]:
    lists = (f"{FOLDER}/info/{name}{suffix}.list" for suffix in ("", ":amd64", ":arm64"))
    return [path for file in lists for path in read_text(file).splitlines() if ".so" in os.path.basename(path)]


def has_lost_files(name: str) -> bool:
    return not all(
        os.path.lexists(path) and (os.path.islink(path) or os.path.getsize(path)) for path in libraries_of(name)
    )
