"""What the facts say about apt."""

from __future__ import annotations

import os
import re
from typing import Iterator, Mapping

from .._discovery import dpkg
from .._files import read_text
from .._model.records import AptFacts, Drift
from .._nvidia_names import cuda_major_of, is_cuda_package
from .._processes import run
from . import sources
from .ledger import Ledger, pinned

_TIMEOUT = 30


def describe_apt(ledger: Ledger) -> AptFacts | None:
    if not os.path.exists(f"{dpkg.FOLDER}/status"):
        return None
    packages = {name: item for name, item in dpkg.packages(is_cuda_package).items() if item.state == "installed"}
    installed = {name: item.version for name, item in packages.items()}
    return {
        "installed": installed,
        "sets": [{**item, "intact": _is_intact(pinned([item]), installed)} for item in ledger.sets],
        "earlier_sets": ledger.earlier_sets,
        "last_run": ledger.last_run,
        "undone_run": ledger.undone_run,
        "conflicts": [
            [{"url": it.url, "file": it.file, "lines": [it.first, it.last], "signed_by": _key(it)} for it in group]
            for group in sources.conflicts(sources.entries(sources.files()))
        ],
        "drift": list(_drift(packages)),
    }


def _key(entry: sources.Entry) -> str | None:
    return "a key in the file itself" if "\n" in entry.signed_by else entry.signed_by or None


def _is_intact(wanted: Mapping[str, str], installed: Mapping[str, str]) -> bool:
    return all(installed.get(name) == version and not dpkg.has_lost_files(name) for name, version in wanted.items())


def _drift(packages: Mapping[str, dpkg.Package]) -> Iterator[Drift]:
    """Where the CUDA is in the version and not in the name, apt takes another CUDA for an upgrade."""
    names = [name for name, item in packages.items() if cuda_major_of(version=item.version) and not item.is_held]
    unwritten = ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
    policy = run(["apt-cache", *unwritten, "policy", *names], _TIMEOUT).stdout if names else ""
    for name, old, new in re.findall(r"(?m)^([^\s:]+)\S*:\n +Installed: (\S+)\n +Candidate: (\S+)", policy):
        if cuda_major_of(version=new) not in (None, cuda_major_of(version=old)):
            yield {"package": name, "installed": old, "candidate": new}


def own_files(ledger: Ledger) -> set[str]:
    """The real paths of the files in the packages that we installed."""
    lists = (f"{dpkg.FOLDER}/info/{name}{end}.list" for name in pinned(ledger.sets) for end in ("", ":amd64", ":arm64"))
    return {os.path.realpath(path) for file in lists for path in read_text(file).splitlines()}
