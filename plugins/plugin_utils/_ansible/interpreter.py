"""Another Python for a host whose default is too old for this ansible-core."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ansible import release
from ansible.module_utils import basic

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError

_CORES_OWN = getattr(basic, "_PY_MIN", None)  # a version from ansible-core 2.17 on
OLDEST: tuple[int, ...] = _CORES_OWN if isinstance(_CORES_OWN, tuple) else (3, 7)

# It may run as root, so it starts only what root or this user owns.
PROBE = """
for python in /usr/bin/python3 /usr/bin/python3.* /usr/local/bin/python3* /opt/*/bin/python3; do
    case "$python" in *-config) continue;; esac
    [ -n "$(find -L "$python" "${python%/*}" -maxdepth 0 ! -user 0 ! -user "$(id -u)" 2>&1)" ] && continue
    echo "$("$python" -I -S -V 2>&1) $python"
done; true
"""
_TOO_OLD = re.compile(r"No start of json char|requires (a minimum of )?Python|SyntaxError|from __future__")


def may_be_too_old(result: Mapping[str, Any]) -> bool:
    said = " ".join(str(result.get(key, "")) for key in ("msg", "module_stdout", "module_stderr"))
    return bool(result.get("failed") and _TOO_OLD.search(said))


def choose(probed: str) -> str:
    """The oldest that serves, since a core also has a newest that it supports."""
    found = {
        path: _versions.parse(version) for version, path in re.findall(r"(?m)^Python ([0-9.]+)\S* (/.*?)\r?$", probed)
    }
    fitting = [path for path, version in found.items() if version >= OLDEST]
    if fitting:
        return str(min(fitting, key=found.__getitem__))
    newest, needed = max(found.values(), default=())[:2], _versions.dotted(OLDEST)
    core = "2.19" if newest >= (3, 8) else "2.16"
    older = f"On the controller, run: pip install 'ansible-core=={core}.*'. Or on" if newest >= (3, 7) else "On"
    raise GpuFleetError(
        f"ansible-core {release.__version__} needs Python {needed} or later, and this host's newest is "
        f"{_versions.dotted(newest) or 'unknown'}. {older} the host, put a newer one where it will be found: "
        "conda create --yes --prefix /opt/python python=3.12"
    )
