"""Container engines, and what lets them hand out GPUs."""

from __future__ import annotations

import contextlib
import json
import os
import re

from .._files import list_folder, read_text
from .._model.machine import CdiSpec, Containers
from .system import find_program

_ENGINES = {"docker": "dockerd", "podman": "podman", "containerd": "containerd", "crio": "crio"}
_TOOLKIT = ("nvidia-ctk", "nvidia-container-runtime", "nvidia-container-runtime-hook", "nvidia-container-toolkit")
_GPU_OPERATORS_TOOLKIT = "/usr/local/nvidia/toolkit"
_HOOK_FOLDERS = ("/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d")


def describe_containers() -> Containers:
    runtime = _docker_runtime()
    return {
        "engines": [engine for engine, program in _ENGINES.items() if find_program(program)],
        "toolkit": [it for it in _TOOLKIT if find_program(it) or os.path.exists(f"{_GPU_OPERATORS_TOOLKIT}/{it}")],
        "docker_runtime": runtime,
        "docker_runtime_exists": bool(runtime and find_program(runtime)),
        "oci_hook": any("nvidia" in name for folder in _HOOK_FOLDERS for name in list_folder(folder)),
        "cdi_specs": _cdi_specs(),
    }


def _docker_runtime() -> str | None:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return str(json.loads(read_text("/etc/docker/daemon.json"))["runtimes"]["nvidia"]["path"])
    return None


def _cdi_specs() -> list[CdiSpec]:
    specs: list[CdiSpec] = []
    for folder in dict.fromkeys(map(os.path.realpath, ("/etc/cdi", "/var/run/cdi", "/run/cdi"))):
        for name in list_folder(folder):
            text = read_text(f"{folder}/{name}") if name.endswith((".yaml", ".json")) else ""
            if "nvidia.com/gpu" in text:
                libraries = re.findall(r"""hostPath"?:\s*["']?(/[^\s"']*/libcuda\.so[0-9.]*)""", text)
                specs.append({"path": f"{folder}/{name}", "gone": [it for it in libraries if not os.path.exists(it)]})
    return specs
