"""Which GPUs a build's code runs on, by CUDA's rules of compatibility."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...module_utils import _versions

_NAME = re.compile(r"(sm|compute)_([0-9]+)([0-9])([af]?)")


def has_machine_code(architectures: Iterable[str], capability: str) -> bool:
    return any(_runs(name, capability) for name in architectures if name.startswith("sm_"))


def runs_on(architectures: Iterable[str], capability: str) -> bool:
    """By machine code, or by PTX, which the driver compiles."""
    return any(_runs(name, capability) for name in architectures)


def _runs(name: str, capability: str) -> bool:
    found = _NAME.fullmatch(name)
    if found is None:
        return False
    built, gpu = (int(found[2]), int(found[3])), _versions.parse(capability)[:2]
    if found[4] == "a":
        return gpu == built
    is_portable = found[1] == "compute" and not found[4]
    return gpu >= built and (is_portable or gpu[0] == built[0])
