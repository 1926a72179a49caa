"""Whether a driver that was installed and started does its work. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.driver import DriverSet
from ...module_utils._model.facts import Facts
from .._diagnosis.driver import driver_mismatch
from .._diagnosis.driver_health import driver_not_working
from .._diagnosis.evidence import listed
from .._diagnosis.fabric import fabric_not_ready
from .._diagnosis.finding import ERROR
from .._planning.driver.needs import left_out_for_their_age

_POLICIES = ("prohibited", "permissions")  # an admin has chosen these, and no other driver would change them


def faults_of(driver: DriverSet, facts: Facts) -> list[str]:
    """The audit's own findings. It keeps silent where it cannot tell, so their absence is not yet proof."""
    rules = [driver_not_working, driver_mismatch, *([fabric_not_ready] if driver["fabric_manager"] else [])]
    findings = [it for rule in rules for it in rule(facts) if it.severity == ERROR and it.about not in _POLICIES]
    return [finding.message for finding in findings] or list(_unseen(driver, facts))


def _unseen(driver: DriverSet, facts: Facts) -> Iterator[str]:
    loaded, smi = facts["driver"], facts["machine"] and facts["machine"]["install"]["smi"]
    if loaded is None or loaded["version"] != driver["version"]:
        yield f"the loaded module is {loaded['version']}" if loaded else "no module is loaded"
    elif driver["is_ours"] and loaded["library_version"] != driver["version"]:
        yield "the loader does not find its libnvidia-ml.so.1"
    elif not smi or smi["failure"]:
        yield f"nvidia-smi {smi['failure'] if smi else 'is not installed'}"
    elif missing := [address for address in _to_drive(facts) if address not in smi["listed"]]:
        yield f"nvidia-smi does not list the GPU at {listed(missing)}"


def _to_drive(facts: Facts) -> list[str]:
    """An old card beside newer ones is there for the console, and the plan has left it out."""
    devices = facts["machine"]["devices"] if facts["machine"] else []
    gpus = [device for device in devices if device["kind"] == "gpu" and not device["set_aside"]]
    return [gpu["pci"] for gpu in gpus if gpu not in left_out_for_their_age(facts, gpus)]
