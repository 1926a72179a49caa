"""This machine, with no Ansible in between."""

from __future__ import annotations

import importlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._errors import GpuFleetError
from ...module_utils._steps import wiring
from .connection import Result

STEPS = {
    "gpu_facts": "observe",
    "cuda_archive": "store",
    "cuda_repository": "repository",
    "cuda_package": "packages",
    "gpu_repair": "repair",
    "gpu_uninstall": "uninstall",
    "_driver": "driver",
    "gpu_deepspeed": "deepspeed",
    "gpu_verify": "verify",
    "_mount": "mount",
}


@dataclass
class LocalConnection:
    host: str = "localhost"
    progress: Callable[[str], None] = lambda _: None

    def call(self, module: str, options: Mapping[str, Any], *, check_mode: bool) -> Result:
        # Each is imported when it is needed, since an audit needs only one.
        step = importlib.import_module(f".{STEPS[module]}", wiring.__package__)
        as_sent = json.loads(json.dumps(options))  # a step may change its options, and expects lists for tuples
        return wiring.result_of(step.run, wiring.with_defaults(step.ARGUMENT_SPEC, as_sent), check_mode)

    def send(self, file: Path, name: str) -> str:
        return str(file)

    def discard_sent(self, names: Sequence[str]) -> None:
        """Nothing is ever copied."""

    def reboot(self) -> None:
        raise GpuFleetError("This machine needs a reboot. Reboot it yourself, and run again.")

    def say(self, text: str) -> None:
        self.progress(text)
