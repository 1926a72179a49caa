"""A step is what one module does: a function from its options to its result. This is what they have in common."""

from __future__ import annotations

import os
from typing import Any, Callable, Dict, Mapping

from .._errors import BusyError, GpuFleetError

Step = Callable[[Dict[str, Any], bool], Dict[str, Any]]  # the second argument is check mode

PREFIX_OPTION = {"type": "path", "default": "/opt/gpufleet"}
WHEN_BUSY_OPTION = {"type": "str", "choices": ["refuse", "proceed"], "default": "refuse"}


def result_of(step: Step, options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    try:
        return step(options, check_mode)
    except GpuFleetError as error:
        return failure(error)


def failure(error: GpuFleetError) -> dict[str, Any]:
    """The one place where our exception becomes a failed task."""
    return {"failed": True, "msg": str(error), "busy": isinstance(error, BusyError)}


def run_in(module: Any, step: Step) -> None:
    result = result_of(step, module.params, module.check_mode)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def with_defaults(spec: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The options as Ansible would complete them, for a step that runs without it."""
    options = {}
    for name, about in spec.items():
        value = about.get("default") if given.get(name) is None else given[name]
        if value is not None and "options" in about:
            value = [with_defaults(about["options"], item) for item in value]
        if value and about["type"] == "path":
            value = _expanded(value)
        elif value and about.get("elements") == "path":
            value = [_expanded(item) for item in value]
        options[name] = value
    return options


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
