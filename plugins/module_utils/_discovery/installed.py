"""The packages that an interpreter sees, and how they depend on each other."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from typing import Collection, Iterable, Mapping, Sequence

from .._model.environment import Pin
from .._nvidia.names import is_nvidia_wheel
from .distributions import Distribution, Requires, Site, canonical
from .frameworks import Rules

# These go with a framework's release, and are pinned like one.
_PARTS_OF_FRAMEWORKS = ("cuda-toolkit", "triton", "pytorch-triton", "jax")


def by_name(sites: Sequence[Site]) -> dict[str, Distribution]:
    """Of several copies of a package, the one that Python imports."""
    found: dict[str, Distribution] = {}
    for site in sites:
        for distribution in site.distributions:
            first = found.setdefault(distribution.name, distribution)
            # If one folder has two records of a package, the files belong to the later install.
            if first is not distribution and first.site == site.folder:
                found[first.name] = max(first, distribution, key=_installed_at)
    return found


def extras_asked_by(lines: Iterable[Requires]) -> dict[str, set[str]]:
    """By the package that has those extras."""
    asked: dict[str, set[str]] = defaultdict(set)
    for line in lines:
        asked[line.name].update(canonical(extra.strip()) for extra in line.extras.split(","))
    return asked


def pin_of(user: Distribution, line: Requires, installed: Mapping[str, Distribution]) -> Pin:
    return {
        "package": user.name,
        "version": user.version,
        "requires": line.name,
        "specifier": line.specifier,
        "marker": line.marker,
        "installed": installed[line.name].version if line.name in installed else None,
    }


class InstalledDistributions:
    def __init__(self, sites: Sequence[Site], rules: Rules) -> None:
        patterns = [it for rule in rules["frameworks"].values() if "import" in rule for it in rule["distributions"]]
        self._framework_name = re.compile("|".join(patterns))
        self.by_name = by_name(sites)

    def is_framework(self, name: str) -> bool:
        return bool(self._framework_name.fullmatch(name))

    def required_by(self, start: Distribution) -> list[Distribution]:
        """Includes indirect dependencies, but not via a framework. Chosen extras are unrecorded, so all count."""
        found = {start.name: start}
        queue = [start]
        for distribution in queue:
            for name in (item.name for item in distribution.requires()):
                if name in self.by_name and name not in found:
                    found[name] = self.by_name[name]
                    queue += [] if self.is_framework(name) else [found[name]]
        return list(found.values())[1:]

    def users_of(self, names: Collection[str]) -> list[str]:
        """Returns the other packages that require one of `names`, not counting extras."""
        return [
            user.name
            for user in self.by_name.values()
            if user.name not in names and any(it.name in names and "extra" not in it.marker for it in user.requires())
        ]

    def pins(self, extensions: Iterable[str]) -> list[Pin]:
        others = {*extensions, *_PARTS_OF_FRAMEWORKS}
        lines = [(user, line) for user in self.by_name.values() for line in user.requires()]
        asked = extras_asked_by(line for _, line in lines if line.extras and "extra" not in line.marker)
        return [
            pin_of(user, line, self.by_name)
            for user, line in lines
            if line.specifier and (line.name in others or is_nvidia_wheel(line.name) or self.is_framework(line.name))
            if line.name in self.by_name or "extra" not in line.marker or line.needed_for() & asked[user.name]
        ]


def _installed_at(distribution: Distribution) -> tuple[bool, float]:
    # conda gives its files the time at which the package was built.
    return distribution.folder.endswith(".dist-info"), os.lstat(distribution.folder).st_mtime
