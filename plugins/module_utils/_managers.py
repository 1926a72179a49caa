"""The package managers. Each is a folder with a Database and a Manager, as _packages/ describes them.

A folder is imported only on the hosts that have its manager, and the facts import only its Database.
"""
# ruff: noqa: PLC0415

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Callable, NamedTuple, cast

from ._errors import GpuFleetError
from ._model.records import PackageFacts, RecordedFacts, blank_packages

if TYPE_CHECKING:
    from ._packages.database import Database
    from ._packages.manager import Manager


class Row(NamedTuple):
    mark: str  # a file of the hosts which it manages
    database: Callable[[], Database]
    manager: Callable[[], Manager]


def _dpkg() -> Database:
    from ._apt.database import Dpkg

    return Dpkg()


def _apt() -> Manager:
    from ._apt.manager import AptManager

    return AptManager()


def _rpm() -> Database:
    from ._dnf.database import Rpm

    return Rpm()


def _dnf() -> Manager:
    from ._dnf.manager import DnfManager

    return DnfManager()


# A name here is also a value of gpu_source, an origin of libraries, and a key of the facts.
MANAGERS = {"apt": Row("/var/lib/dpkg/status", _dpkg, _apt), "dnf": Row("/etc/dnf/dnf.conf", _rpm, _dnf)}


def _row_of_this_host() -> Row | None:
    """Debian can have dnf as a tool and RHEL dpkg, but there dpkg's file is empty."""
    present = [row for row in MANAGERS.values() if os.path.exists(row.mark)]
    return max(present, key=lambda row: os.path.getsize(row.mark) > 0, default=None)


def find_database() -> Database | None:
    row = _row_of_this_host()
    return row.database() if row else None


def require_manager() -> Manager:
    row = _row_of_this_host()
    if row is None:
        raise GpuFleetError(f"This host has no {' or '.join(MANAGERS)}. Set gpu_source to tarball or wheel.")
    return row.manager()


def manager_of(facts: RecordedFacts) -> str | None:
    return next((name for name in MANAGERS if facts.get(name)), None)


def packages_of(facts: RecordedFacts) -> PackageFacts:
    """What the facts say of the host's package manager, whichever it is. Empty for a host with none."""
    return cast("PackageFacts", facts.get(manager_of(facts) or "") or blank_packages())
