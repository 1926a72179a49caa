"""The fix that puts another build in a framework's place: one that this host's driver, GPUs and Python all run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from ...module_utils._model.framework import FrameworkFacts
from .._knowledge import architectures, compatibility
from . import fixes
from .builds_that_fit import known_of
from .consumers import Consumer, rule_of
from .driver_health import gpus_for_cuda
from .fixes import CondaInstall, Fix

Build = Mapping[str, Any]  # a row of `builds` or `variants` in frameworks.yml


def capabilities_of(facts: Facts) -> dict[str, str]:
    """The name of a GPU for each compute capability, the oldest first."""
    gpus = {gpu["compute_capability"]: gpu["name"] for gpu in gpus_for_cuda(facts) if gpu["compute_capability"]}
    return {capability: gpus[capability] for capability in sorted(gpus, key=_versions.parse)}


def build_that_suits(consumer: Consumer, facts: Facts) -> Fix:
    """The same for every finding of one framework, so that their fixes do not undo each other."""
    environment, framework = consumer.environment, consumer.framework
    if not (environment and framework):
        return ()
    rule, cuda = rule_of(framework), framework["built_with"]["cuda"]
    python = re.search(r"/python(3\.[0-9]+)", " ".join(environment["sites"]))
    releases = [it for it in rule.get("builds", ()) if not python or is_in_span(python[1], it.get("python", {}))]
    variants = [it for it in rule.get("variants", ()) if is_in_span(framework["version"], it)]
    # Where only the driver is in the way, a release from the usual index is the simplest. Else the release is kept.
    installed = {"cuda": cuda, "architectures": " ".join(framework.get("architectures", ()))}
    candidates = [*releases, *variants] if cuda and _runs_on_the_gpus(installed, facts) else [*variants, *releases]
    # Builds for two CUDAs in one environment would write over each other's cuDNN and NCCL.
    others = {_versions.major(it["built_with"]["cuda"]) for it in environment["frameworks"] if it is not framework}
    candidates.sort(key=lambda build: _versions.major(build["cuda"]) not in others)
    suitable = (it for it in candidates if _runs_on_the_driver(it, facts) and _runs_on_the_gpus(it, facts))
    build = next(suitable, None)
    if build is None:
        return ()
    if framework.get("origin") == "conda":
        return (CondaInstall(environment["path"], (rule["conda"]["gpu"], f"cuda-version={build['cuda']}")),)
    removal = fixes.pip_uninstall(environment, *_in_the_way(environment, framework, build))
    if "install" in build:
        return removal + _install_release(environment, framework, build, facts)
    return removal + _install_variant(environment, framework, build)


def _runs_on_the_driver(build: Build, facts: Facts) -> bool:
    return not facts["driver"] or compatibility.driver_runs(facts["driver"]["version"], build["cuda"]) is not False


def _runs_on_the_gpus(build: Build, facts: Facts) -> bool:
    names = build.get("architectures", "").split()
    lowest = _versions.parse(compatibility.lowest_capability("cuda", build["cuda"]))
    highest = compatibility.highest_capability_major(build["cuda"])
    return all(
        lowest <= _versions.parse(capability)
        and (not highest or _versions.parse(capability)[0] <= highest)
        and (not names or architectures.runs_on(names, capability))
        for capability in capabilities_of(facts)
    )


def _in_the_way(environment: EnvironmentFacts, framework: FrameworkFacts, build: Build) -> list[str]:
    """The packages that would share their files with the new ones, or that pip would take for them."""
    old, new = _versions.major(framework["built_with"]["cuda"]), _versions.major(build["cuda"])
    is_another_package = framework["package"] != build.get("package", framework["name"])
    projects = [framework["package"]] if is_another_package or not old else []
    if old and old != new:
        projects += [name for name in framework.get("companions", {}) if f"cuda{old}" in name]
    if old and old != new and min(old, new) >= "12":
        # From CUDA 13 on, only these wheels keep their suffix, and with it their folder.
        shared = {f"nvidia-{name}-cu{old}" for name in ("cudnn", "nccl", "cusparselt", "nvshmem")}
        projects += [package["name"] for package in environment["packages"] if package["name"] in shared]
    return projects


def _install_release(environment: EnvironmentFacts, framework: FrameworkFacts, build: Build, facts: Facts) -> Fix:
    companions = [_for_release(name, build) for name in framework.get("companions", {}) if "cuda" not in name]
    requirements = [build["install"], *companions]
    oldest = next(iter(capabilities_of(facts)), None)
    last = compatibility.newest_for_capability("cudnn", oldest) if oldest and build.get("any_cudnn") else None
    if last and last != compatibility.last_known("cudnn"):
        requirements.append(f"nvidia-cudnn-cu{_versions.major(build['cuda'])}=={last}.*")
    is_open = not re.search("[=<>]", build["install"]) and framework["package"] in (build.get("package"), "jaxlib")
    return fixes.pip_install(environment, *requirements, with_dependencies=True, upgrade=is_open)


def _for_release(companion: str, build: Build) -> str:
    """Late companions no longer pin torch, so pip would keep one that is too new."""
    rule, release = known_of(companion).get("follows_torch"), _versions.parse(build["install"].partition("==")[2])
    if rule and release[:2] <= _versions.parse(rule["until"]):
        return f"{companion}=={rule['major']}.{release[1] + rule['offset']}.*"
    return companion


def _install_variant(environment: EnvironmentFacts, framework: FrameworkFacts, build: Build) -> Fix:
    """Without the label in the version, pip would take the installed build for the one that is asked for."""
    label = f"cu{build['cuda'].replace('.', '')}"
    versions = {framework["name"]: framework["version"], **framework.get("companions", {})}
    requirements = [f"{name}=={version}+{label}" for name, version in versions.items()]
    index = f"{rule_of(framework)['index']}/{label}"
    return fixes.pip_install(environment, *requirements, with_dependencies=True, index=index)
