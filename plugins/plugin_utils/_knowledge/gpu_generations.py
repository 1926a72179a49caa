"""Which driver a GPU takes, by its PCI device id. That is all there is to go by while no driver works.

Sources: the ranges of pci.ids of 2025-07-11; NVIDIA's "Supported Drivers and CUDA Toolkit Versions"; the list of GPUs
in NVIDIA/open-gpu-kernel-modules. The ranges are no promise of NVIDIA's, so an id above them counts as the newest kind.
Hopper and Ada came with CUDA 11.8, whose driver is of branch 520.
"""

from __future__ import annotations

from typing import NamedTuple


class GpuGeneration(NamedTuple):
    name: str
    first_id: str
    first_branch: int | None
    last_branch: int | None
    open_modules: bool | None  # True if it takes only those, False if only the proprietary ones
    lowest_capability: str


_GENERATIONS = (
    GpuGeneration("Kepler or older", "0000", None, 470, False, "3.5"),
    GpuGeneration("Maxwell or Pascal", "1340", None, 580, False, "5.0"),
    GpuGeneration("Volta", "1d81", None, 580, False, "7.0"),
    GpuGeneration("Turing or Ampere", "1e00", None, None, None, "7.5"),
    GpuGeneration("Hopper", "2300", 520, None, None, "9.0"),
    GpuGeneration("Ampere", "2400", None, None, None, "8.6"),
    GpuGeneration("Ada", "2600", 520, None, None, "8.9"),
    GpuGeneration("Blackwell or newer", "2900", 570, None, True, "10.0"),
)
_GRACE_HOPPER = GpuGeneration("Grace Hopper", "2342", 520, None, True, "9.0")


def generation_of(device_id: str) -> GpuGeneration:
    if device_id in ("2342", "2348"):
        return _GRACE_HOPPER
    return next((item for item in reversed(_GENERATIONS) if item.first_id <= device_id), _GENERATIONS[0])
