"""What a driver job must know beyond the facts. It changes nothing."""

from __future__ import annotations

import re
from typing import Sequence

from .._files import read_text
from .._installers import require_manager
from .._managers import find_database
from .._model.driver import DriverHost, KernelToServe, OfferedPackage
from .._nvidia_names import goes_with_driver
from . import kernels
from .commands import has_systemd
from .holders import find_holders
from .one_version import pins
from .record import DriverLedger

_TOOLS = re.compile(
    r"dkms|gcc(-[0-9]+|-c\+\+)?|g\+\+|make|openssl|kmod|infiniband-diags|linux-(headers|image|modules-extra)-.*"
    r"|kernel.*-(devel|devel-matched|headers|modules-extra)"
)
_OF_ONE_KERNEL = re.compile(r"linux-.*-[0-9]+\.[0-9]+\.[0-9]+")


def survey(*, offers: bool) -> DriverHost:
    record, database, releases = DriverLedger.load(), find_database(), kernels.kernels_to_serve()

    def is_wanted(name: str) -> bool:
        """Ubuntu has thousands of packages for the kernels that a host does not have."""
        is_for_another_kernel = _OF_ONE_KERNEL.match(name) and not name.endswith(tuple(releases))
        return bool(goes_with_driver(name) or _TOOLS.fullmatch(name)) and not is_for_another_kernel

    installed = database.packages(is_wanted) if database else {}
    offered: list[OfferedPackage] = []
    if offers and database:
        with require_manager().rehearsal({}) as session:
            offered = session.offers(is_wanted)
    versions = {name: package.version for name, package in installed.items()}
    # dnf has one kind of lock for the admin and for us.
    ours = pins(record.current, versions) if database and database.manager == "dnf" else {}
    return {
        "manager": database.manager if database else None,
        "installed": versions,
        "held": [name for name, package in installed.items() if package.is_held and name not in ours],
        "offered": offered,
        "kernels": [_describe_kernel(release, offered) for release in releases],
        "headers_to_come": kernels.headers_to_come(releases[0], installed, {it["name"] for it in offered}),
        "kernel_gcc": kernels.kernel_gcc(read_text("/proc/version")),
        "has_systemd": has_systemd(),
        "holders": find_holders(),
        "record": {
            "current": record.current,
            "earlier": record.earlier,
            "last_run": record.last_run,
            "undone_run": record.undone_run,
            "is_unfinished": record.is_unfinished,
        },
    }


def _describe_kernel(release: str, offered: Sequence[OfferedPackage]) -> KernelToServe:
    has_headers = kernels.has_headers(release)
    package = None if has_headers else kernels.headers_package(release, offered)
    return {"release": release, "has_headers": has_headers, "headers_package": package}
