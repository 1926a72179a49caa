"""The way to a host's modules: through Ansible, or in this process."""

import importlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...module_utils._errors import GpuFleetError
from ...module_utils._steps import wiring

Result = dict[str, Any]  # a module's, as its RETURN describes it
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
    "_workloads": "workloads",
    "_mount": "mount",
    "_folders": "folders",
}


class HostLost(GpuFleetError):
    """The connection failed. The step may have been carried out, in whole or in part."""


class Connection(Protocol):
    """Its calls raise HostLost if the host cannot be reached."""

    host: str

    def call(self, module: str, options: Mapping[str, Any], *, check_mode: bool) -> Result: ...

    def send(self, file: Path, name: str) -> str:
        """Copies the file to the host and returns its path there. It stays until the job ends."""

    def discard_sent(self, names: Sequence[str]) -> None:
        """Removes the files of these names that an earlier job had sent before it lost its connection."""

    def reboot(self) -> None:
        """Returns when the host is up again."""

    def say(self, text: str) -> None:
        """Prints a line of progress."""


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


def reason_of(task: Mapping[str, Any]) -> str:
    """The error text of a failed task. For Ansible's own failures, the cause is in the module's output."""
    output = (task.get("module_stderr") or task.get("module_stdout") or task.get("stderr") or "")[-400:]
    return " ".join(f"{task.get('msg', 'The task failed.')} {output}".split())
