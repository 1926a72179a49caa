"""What knows Ansible. Every action imports this first, which lets Python keep the bytecode of our other code."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_PLUGINS = __name__.rsplit(".", 2)[0]
_OURS = (f"{_PLUGINS}.module_utils._", f"{_PLUGINS}.plugin_utils._")


class _CachingFinder:
    """Ansible's loader compiles each file anew in each run. Packages and plugins are left to it."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith(_OURS)):
            return None
        file = os.path.join(next(iter(path)), f"{name.rpartition('.')[2]}.py")
        return spec_from_file_location(name, file) if os.path.isfile(file) else None


sys.meta_path.insert(0, _CachingFinder)
