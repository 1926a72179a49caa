"""Which GPUs the checks may compute on."""

from __future__ import annotations

import csv
import os
from dataclasses import dataclass, field
from typing import Sequence

from .._discovery.driver import SMI_TIMEOUT, describe_hardware, find_nvidia_smi
from .._model.check import FAILED, SKIPPED, Check
from .._processes import run

# A container does not see other containers' processes, but it sees their memory. A desktop takes less than this.
_IDLE_MEMORY_MIB = 1024


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str

    @property
    def variables(self) -> dict[str, str]:
        """Lazy loading keeps a library's unused kernels out of the GPU's memory."""
        return {"CUDA_VISIBLE_DEVICES": self.uuid, "CUDA_MODULE_LOADING": "LAZY"}

    def __str__(self) -> str:
        return f"GPU {self.index}"


@dataclass(frozen=True)
class Choice:
    required: bool
    usable: list[Gpu] = field(default_factory=list)
    passed_over: list[Check] = field(default_factory=list)
    why_none: str = "every chosen GPU is busy or missing"

    def without(self, name: str, reason: str | None = None) -> Check:
        """The end of a check that wanted a GPU and got none."""
        reason = reason or self.why_none
        if self.required:
            return Check(name, FAILED, f"{reason}, and gpu_verify_require_gpu is set", needs_gpu=True)
        return Check(name, SKIPPED, reason, needs_gpu=True)


def choose_gpus(wanted: Sequence[str], *, busy_too: bool, required: bool) -> Choice:
    """`wanted` has numbers or UUIDs, and is empty for all."""
    smi = find_nvidia_smi()
    if smi is None:
        return Choice(required, why_none=_why_no_smi())
    listing = run([smi, "--query-gpu=index,uuid,name,memory.used", "--format=csv,noheader,nounits"], SMI_TIMEOUT)
    if listing.failure:
        reason = f"nvidia-smi {listing.failure}"
        # Images carry the driver's tools to hosts with no GPU. Where the kernel module is loaded, this is a fault.
        faults = [Check("GPUs", FAILED, reason, needs_gpu=True)] if os.path.exists("/proc/driver/nvidia") else []
        return Choice(required, [], faults, reason)
    jobs = run([smi, "--query-compute-apps=gpu_uuid,pid", "--format=csv,noheader"], SMI_TIMEOUT)
    return _choose(
        Choice(required), _rows(listing.stdout, 4), [] if busy_too else _rows(jobs.stdout, 2), wanted, busy_too
    )


def _rows(text: str, width: int) -> list[list[str]]:
    return [row for row in csv.reader(text.splitlines(), skipinitialspace=True) if len(row) == width]


def _choose(
    choice: Choice, gpus: list[list[str]], jobs: list[list[str]], wanted: Sequence[str], busy_too: bool
) -> Choice:
    for name in wanted:
        if not any(name in row[:2] for row in gpus):
            there = ", ".join(row[0] for row in gpus) or "none"
            choice.passed_over.append(
                Check(f"GPU {name}", FAILED, f"there is no such GPU; this host has {there}", True)
            )
    for index, uuid, name, used in gpus:
        if wanted and index not in wanted and uuid not in wanted:
            continue
        users = [f"pid {pid}" for its_uuid, pid in jobs if its_uuid == uuid]
        users += [f"{used} MiB in use"] if used.isdigit() and int(used) > _IDLE_MEMORY_MIB else []
        if users and not busy_too:
            reason = f"it is busy ({', '.join(users)}); gpu_verify_busy_gpus would check it all the same"
            choice.passed_over.append(choice.without(f"GPU {index}", reason))
        else:
            choice.usable.append(Gpu(index, uuid, name))
    return choice


def _why_no_smi() -> str:
    hardware = describe_hardware()
    if hardware.driver:
        return "nvidia-smi is not installed, so it cannot be told which GPUs are free"
    return "NVIDIA's driver is not loaded" if hardware.gpus else "this host has no GPU"
