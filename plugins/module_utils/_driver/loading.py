"""The module in the running kernel: which it is, and taking it out or putting it in."""

from __future__ import annotations

import os

from .._discovery.driver import parse_kernel_module
from .._discovery.kernel import describe_kernel
from .._errors import GpuFleetError
from .._files import list_folder, read_text
from .._model.driver import OPEN, PROPRIETARY
from .._processes import run
from .commands import TIMEOUT
from .kernels import KernelModule

RIVALS = ("nouveau", "nova_core")


def loaded_module() -> KernelModule | None:
    banner = read_text("/proc/driver/nvidia/version")
    version = parse_kernel_module(banner)
    return KernelModule(version, OPEN if "Open Kernel Module" in banner else PROPRIETARY) if version else None


def is_loaded(name: str) -> bool:
    return os.path.isdir(f"/sys/module/{name}")


def with_dependents(name: str) -> list[str]:
    """In the order in which they can be unloaded."""
    above = [it for holder in list_folder(f"/sys/module/{name}/holders") for it in with_dependents(holder)]
    return list(dict.fromkeys([*above, name]))


def unload(name: str) -> str | None:
    """Returns why it cannot be. All are asked first, since one that went could not come back: its file is replaced."""
    modules = with_dependents(name)
    for module in modules:
        references = int(read_text(f"/sys/module/{module}/refcnt") or 0)
        if references > len(list_folder(f"/sys/module/{module}/holders")):
            return f"the kernel module {module} is in use"
    failure = run(["rmmod", *modules], TIMEOUT).failure
    return failure and f"rmmod {failure}"


def load(name: str) -> None:
    finished = run(["modprobe", name], TIMEOUT)
    if finished.failure:
        said = " ".join(finished.stderr.split()[:40]) or finished.failure
        raise GpuFleetError(f"The kernel does not load the module {name}: {said.rstrip('.')}. {_advice(said)}")


def _advice(said: str) -> str:
    if "Key was rejected" in said or "Required key" in said:
        key = describe_kernel()["secure_boot"]["key"] or "DKMS's certificate"
        return (
            f"It does not trust the key that signed it. Run mokutil --import {key}, reboot, and confirm that at the "
            "console; or take a driver whose modules the distribution has signed."
        )
    if "No such device" in said:
        return "It found no GPU that it can drive; dmesg tells why, in the lines that have NVRM."
    return "dmesg tells why."
