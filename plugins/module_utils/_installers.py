"""The Manager of each row of _managers.py. It is apart so that Ansible does not pack them with every audit."""

from __future__ import annotations

from typing import Callable

from ._apt.manager import AptManager
from ._dnf.manager import DnfManager
from ._errors import GpuFleetError
from ._managers import MANAGERS, manager_of_this_host
from ._packages.manager import Manager

_INSTALLERS: dict[str, Callable[[], Manager]] = {"apt": AptManager, "dnf": DnfManager}


def require_manager() -> Manager:
    name = manager_of_this_host()
    if name is None:
        raise GpuFleetError(f"This host has no {' or '.join(MANAGERS)}. Set gpu_source to tarball or wheel.")
    return _INSTALLERS[name]()
