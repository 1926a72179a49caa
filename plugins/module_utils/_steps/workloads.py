"""Runs the GPU packages of environments, before and after a repair."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .._probes.compute import choose_gpus
from .._probes.packages import package_checks

ARGUMENT_SPEC = {
    "environments": {"type": "list", "elements": "raw", "default": []},
    "timeout": {"type": "int", "default": 120},
    "gpus": {"type": "list", "elements": "str", "default": []},
    "busy_gpus": {"type": "bool", "default": False},
}


def run(options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    gpus = choose_gpus(options["gpus"], busy_too=options["busy_gpus"], required=False)
    checks = package_checks(options["environments"], gpus, options["timeout"])
    return {"changed": False, "checks": [asdict(check) for check in checks]}
