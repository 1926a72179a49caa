"""conda has installed a library, but of another major than the framework there was built with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._families import split_name
from ...module_utils._model.facts import Facts
from .consumers import Consumer, component_of
from .evidence import line, listed
from .fixes import CondaInstall, Fix


class Misfit(NamedTuple):
    cause: str
    evidence: list[str]
    fix: Fix


def conda_took_another(consumer: Consumer, facts: Facts, sonames: Sequence[str]) -> Misfit | None:
    """Then the loader finds nothing in the environment, and goes on to whatever the host has."""
    environment = consumer.environment
    if environment is None:
        return None
    versions = {item["name"]: item["version"] for item in environment["packages"] if item["origin"] == "conda"}
    theirs = [row for row in facts["libraries"] if row["package"] in versions and consumer.can_use(row)]
    wanted: dict[str, str] = {}
    evidence = []
    for soname in sonames:
        copies = [row for row in theirs if row["component"] == component_of(soname)]
        if copies and all(split_name(row["soname"])[1] != split_name(soname)[1] for row in copies):
            package = str(copies[0]["package"])
            # Those that are named cuda-* or cudatoolkit carry CUDA's own version.
            cuda = consumer.built_with["cuda"] if package.startswith("cuda") else None
            wanted[package] = cuda or _versions.major(split_name(soname)[1])
            evidence.append(line("conda", f"{copies[0]['path']} of {package} {versions[package]} is not {soname}"))
    if not wanted:
        return None
    packages = tuple(f"{package}={version}" for package, version in wanted.items())
    return Misfit(
        f"conda installed {listed(f'{package} {versions[package]}' for package in wanted)}, which is for another CUDA",
        evidence,
        (CondaInstall(environment["path"], packages, tuple(environment.get("conda_channels", ()))),),
    )
