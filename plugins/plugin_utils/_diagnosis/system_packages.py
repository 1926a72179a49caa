"""Installing a distribution's packages with the host's own package manager."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.facts import Facts
from .fixes import Fix, SystemPackages, shell


def system_install(facts: Facts, *, apt: Sequence[str], rpm: Sequence[str]) -> Fix:
    """Empty where the package manager is none that we know, or has no such packages."""
    manager = facts["package_manager"]
    if manager == "apt":
        return (SystemPackages(tuple(apt)),) if apt else ()
    return shell("sudo", manager, "install", *rpm) if manager and rpm else ()


def followed_by(first: Fix, rest: Fix) -> Fix:
    """Later steps are of no use where there is no way to take the first."""
    return first + rest if first else ()
