"""What the facts say about apt."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator, Mapping

from .._files import read_text
from .._processes import run
from . import dpkg, sources
from .ledger import Ledger, pinned

_TIMEOUT = 30


def describe_apt() -> dict[str, Any] | None:
    if not os.path.exists(f"{dpkg.FOLDER}/status"):
        return None
    installed = dpkg.installed(dpkg.is_cuda)
    ledger = Ledger.load()
    return {
        "installed": installed,
        "sets": [{**item, "intact": _is_intact(pinned([item]), installed)} for item in ledger.sets],
        "last_run": ledger.last_run,
        "undone_run": ledger.undone_run,
        "conflicts": [
            [{"url": it.url, "file": it.file, "lines": [it.first, it.last], "signed_by": _key(it)} for it in group]
            for group in sources.conflicts(sources.entries(sources.files()))
        ],
        "drift": list(_drift(installed)),
    }


def _key(entry: sources.Entry) -> str | None:
    return "a key in the file itself" if "\n" in entry.signed_by else entry.signed_by or None


def _is_intact(wanted: Mapping[str, str], installed: Mapping[str, str]) -> bool:
    return all(installed.get(name) == version and not dpkg.has_lost_files(name) for name, version in wanted.items())


def _drift(installed: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Where the CUDA is in the version and not in the name, apt takes another CUDA for an upgrade."""
    names = [name for name, version in installed.items() if _cuda_major(version)]
    unwritten = ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
    policy = run(["apt-cache", *unwritten, "policy", *names], _TIMEOUT).stdout if names else ""
    held = re.findall(r"Package: (\S+)\nStatus: hold", read_text(f"{dpkg.FOLDER}/status", 64 << 20)) if names else []
    for name, old, new in re.findall(r"(?m)^([^\s:]+)\S*:\n +Installed: (\S+)\n +Candidate: (\S+)", policy):
        if name not in held and _cuda_major(new) not in (None, _cuda_major(old)):
            yield {"package": name, "installed": old, "candidate": new}


def _cuda_major(version: str) -> str | None:
    found = re.search(r"\+cuda([0-9]+)", version)
    return found[1] if found else None
