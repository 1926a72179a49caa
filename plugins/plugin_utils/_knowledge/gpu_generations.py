"""Which driver a GPU takes, by its PCI device id. That is all there is to go by while no driver works.

Sources: the ranges of pci.ids of 2025-07-11; NVIDIA's "Supported Drivers and CUDA Toolkit Versions"; the list of GPUs
in NVIDIA/open-gpu-kernel-modules. The ranges are no promise of NVIDIA's, so an id above them counts as the newest kind.
"""

from __future__ import annotations

from typing import NamedTuple


class Generation(NamedTuple):
    name: str
    first_id: str
    first_branch: int | None
    last_branch: int | None
    open_modules: bool | None  # True if it takes only those, False if only the proprietary ones


_GENERATIONS = (
    Generation("Kepler or older", "0000", None, 470, False),
    Generation("Maxwell or Pascal", "1340", None, 580, False),
    Generation("Volta", "1d81", None, 580, False),
    Generation("Turing to Ada", "1e00", None, None, None),
    Generation("Blackwell or newer", "2900", 570, None, True),
)
_GRACE_HOPPER = Generation("Grace Hopper", "2342", None, None, True)


def generation_of(device_id: str) -> Generation:
    if device_id in ("2342", "2348"):
        return _GRACE_HOPPER
    return next((item for item in reversed(_GENERATIONS) if item.first_id <= device_id), _GENERATIONS[0])
