"""The driver that a host has, and whether it may stay."""

from __future__ import annotations

from typing import NamedTuple

from ....module_utils import _versions
from ....module_utils._model.driver import DISTRIBUTION, NVIDIA, OPEN, PROPRIETARY, DriverHost, DriverSet
from ....module_utils._model.facts import Facts
from ....module_utils._model.machine import MachineFacts
from ..._diagnosis.driver_health import libraries_differ_from_module
from ..._driver_settings import AUTO, DriverSettings
from .needs import DriverNeeds
from .sources import driver_version, is_nvidias

PER_KERNEL = "linux-modules-nvidia-"


class Present(NamedTuple):
    version: str
    modules: str | None
    source: str | None
    ours: DriverSet | None  # its record, if we installed it
    fault: str | None = None  # of those that a new install mends. A GPU that has fallen off the bus is none
    was_moved: bool = False  # ours was upgraded by hand, and works


def present_driver(facts: Facts, machine: MachineFacts, host: DriverHost) -> Present | None:
    record, install, loaded = host["record"], machine["install"], facts["driver"]
    ours = record["current"] if record["current"] and record["current"]["is_ours"] else None
    # Ours may be waiting for a reboot, or for a module for a new kernel. Applying the same set again mends that.
    if ours and (record["is_unfinished"] or _versions.agree(install["version"] or ours["version"], ours["version"])):
        return Present(ours["version"], ours["modules"], ours["source"], ours, _lacking_signed_module(ours, host))
    version = install["version"] or (loaded["version"] if loaded else None)
    if version is None:
        return None
    fault: str | None
    was_moved = bool(ours and loaded and not libraries_differ_from_module(loaded))
    if loaded is None:
        fault = "is not loaded"
    elif libraries_differ_from_module(loaded):
        fault = f"differs from the loaded module, {loaded['version']}"
    elif ours:
        fault = f"has taken the place of {ours['version']}, which was installed and pinned here"
    else:
        fault = "has no libcuda" if install["has_nvml"] and not install["libcuda"] else None
    modules = {True: OPEN, False: PROPRIETARY, None: None}[install["open_modules"]]
    return Present(version, modules, _source_of(version, host), None, fault, was_moved)


def _lacking_signed_module(ours: DriverSet, host: DriverHost) -> str | None:
    """Ubuntu's are a package for each kernel, which our pins hold back once Ubuntu has moved to a later driver."""
    if not any(package["name"].startswith(PER_KERNEL) for package in ours["packages"]):
        return None
    served = [name for name in host["installed"] if name.startswith(PER_KERNEL)]
    lacking = [it["release"] for it in host["kernels"] if not any(name.endswith(it["release"]) for name in served)]
    return f"has no signed module for the kernel {lacking[0]}" if lacking else None


def _source_of(version: str, host: DriverHost) -> str | None:
    """Many names are in both sources, so a package counts only if one source alone has that very version."""
    installed = {(name, its) for name, its in host["installed"].items() if driver_version(its) == version}
    if any("-server" in name for name, _ in installed):
        return DISTRIBUTION
    found = {is_nvidias(it) for it in host["offered"] if (it["name"], it["version"]) in installed}
    return None if len(found) != 1 else NVIDIA if found.pop() else DISTRIBUTION


def why_it_must_go(present: Present, its: DriverSettings, needs: DriverNeeds) -> str | None:
    """None if it stays. Any version of a branch that is asked for will do, so that a later run changes nothing."""
    if its.version != AUTO and not _versions.agree(its.version, present.version):
        return f"it replaces {present.version}"
    if objection := needs.objection(present.version, present.modules):
        return f"{present.version} cannot stay, since {objection.why}"
    if its.source != AUTO and present.source not in (None, its.source):
        return f"{present.version} is not from the source that is asked for"
    return present.fault and f"the host's {present.version} {present.fault}"
