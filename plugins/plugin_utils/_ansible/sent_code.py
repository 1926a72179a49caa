"""The arguments of the module _step, which does another module's work with none of Ansible's code on the host."""

from __future__ import annotations

import base64
import importlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._errors import GpuFleetError
from .._jobs.local import STEPS
from .._run_cache import RunCache


def to_import(module: str, cache: RunCache) -> dict[str, str]:
    """With these alone, the host imports the module's step and does not run it."""
    return {"step": STEPS[module], "code": cache.once("host code", _host_code)}


def to_run(module: str, options: Mapping[str, Any], cache: RunCache) -> dict[str, str]:
    as_sent = json.loads(json.dumps(options, default=str))  # tuples become lists, and dates and vaulted values text
    step = importlib.import_module(f"...module_utils._steps.{STEPS[module]}", __package__)
    checked = ArgumentSpecValidator(_with_paths_as_text(step.ARGUMENT_SPEC)).validate(as_sent)
    if checked.error_messages:
        unsupported = f"Unsupported parameters for ({module}) module: " if checked.unsupported_parameters else ""
        raise GpuFleetError(unsupported + "; ".join(checked.error_messages))
    # They are encoded because Ansible replaces some words in a module's text after it has put the arguments there.
    encoded = base64.b64encode(json.dumps(checked.validated_parameters).encode()).decode()
    return {**to_import(module, cache), "options": encoded}


def _host_code() -> str:
    folder = Path(__file__).parents[2] / "module_utils"
    sources = {
        ".".join(file.relative_to(folder).with_suffix("").parts): file.read_text(encoding="utf-8")
        for file in folder.rglob("*.py")
    }
    return base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()


def _with_paths_as_text(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Ansible would expand ~ and $HOME in a path as the controller has them. The host does that."""
    copy = {}
    for name, about in spec.items():
        copy[name] = {**about, **{key: "str" for key in ("type", "elements") if about.get(key) == "path"}}
        if "options" in about:
            copy[name]["options"] = _with_paths_as_text(about["options"])
    return copy
