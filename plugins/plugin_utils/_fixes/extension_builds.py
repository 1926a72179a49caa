"""Proposes other builds of an extension, which fit its framework and the host."""

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils import _versions
from ...module_utils._model.environment import Base, EnvironmentFacts, Extension
from .._findings import fixes
from .._findings.fixes import CondaInstall, Fix
from .._knowledge.tables import table

_CUDA_IN_NAME = re.compile(r"(?<=-cu)[0-9]{2}\b|(?<=-cuda)[0-9]{2}(?=x?\b)")


def known_of(package: str) -> Mapping[str, Any]:
    """The package's entry in extensions.yml."""
    entry: Mapping[str, Any] = table("extensions").get(package, {})
    return entry


def index_of(package: str, version: str) -> str | None:
    """The index that has this very build, if its version ends in a tag such as +cu126."""
    release, _, tag = version.partition("+")
    index = known_of(package).get("index")
    return index.format(version=release, cuda=tag) if index and re.fullmatch(r"cu[0-9]+|cpu", tag) else None


def build_that_fits(environment: EnvironmentFacts, extension: Extension, cuda: str | None, *, by_pin: bool) -> Fix:
    """`by_pin` means that this release pins another framework version, so no build of it is compatible."""
    package, base, known = extension["package"], extension["base"], known_of(extension["package"])
    release = extension["version"].partition("+")[0]
    if extension["origin"] == "cache":
        return fixes.shell("rm", "-r", str(extension["folder"]))
    if extension["origin"] == "editable":
        return fixes.pip_install(environment, str(extension["folder"]), reinstall=True, from_source=True, editable=True)
    if extension["origin"] == "conda":
        return (CondaInstall(environment["path"], (f"{package}!={release}",), tuple(environment["conda_channels"])),)
    if base and "follows_torch" in known:
        if any(it["name"] == base["name"] and it["origin"] == "conda" for it in environment["frameworks"]):
            # A wheel is built for the framework's wheel, and conda's build of the framework has other symbols.
            packages = package, f"pytorch={_versions.shorten(base['version'], 2)}"
            in_conda = CondaInstall(environment["path"], packages, tuple(environment["conda_channels"]))
            return (*fixes.pip_uninstall(environment, package), in_conda)
        return _companion(environment, package, base)
    if base and by_pin:  # an installer goes through the releases until one accepts the framework as it is
        return fixes.pip_install(environment, f"{package}!={release}", with_dependencies=True)
    major = _versions.major(cuda)
    if major and extension["cuda"] not in (None, major):
        if _CUDA_IN_NAME.search(package):
            other = fixes.pip_install(environment, _CUDA_IN_NAME.sub(major, package))
            return fixes.pip_uninstall(environment, package) + other
        tag = known["cuda"].get(major) if "cuda" in known else _tag(cuda)
        if tag and "index" in known:
            index = index_of(package, f"{release}+{tag}")
            return fixes.pip_install(environment, f"{package}=={release}", reinstall=True, index=index)
    variables = tuple(known.get("variables", ()))
    return fixes.pip_install(
        environment, f"{package}=={release}", reinstall=True, from_source=True, variables=variables
    )


def _companion(environment: EnvironmentFacts, package: str, torch: Base) -> Fix:
    rule, version = known_of(package)["follows_torch"], (*_versions.parse(torch["version"]), 0, 0, 0)
    until = _versions.parse(rule["until"])
    if version[0] < 2:
        return fixes.pip_install(environment, package, with_dependencies=True, upgrade=True)
    if version[:2] <= until:
        # torchvision 0.15.1 and torchaudio 2.0.1 are those for torch 2.0.0.
        wanted = f"=={rule['major']}.{version[1] + rule['offset']}.{version[2] + (version[1] == 0)}"
    else:
        wanted = f">={rule['major']}.{until[1] + 1 + rule['offset']},<{rule['major']}.{version[1] + 1 + rule['offset']}"
    index = index_of(package, str(torch["version"]))
    return fixes.pip_install(environment, package + wanted, reinstall=True, index=index)


def _tag(cuda: str | None) -> str | None:
    return f"cu{cuda.replace('.', '')}" if cuda and "." in cuda else None
