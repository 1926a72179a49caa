"""What a toolkit goes without, because its source does not have it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._diagnosis.evidence import listed
from .._knowledge.tables import Component
from .plan import Step

_NOT_IN_THE_WHEEL = {
    "nvml_dev": "NVML's stub libnvidia-ml.so",
    "cudart": "the driver's stub libcuda.so, without which nvcc -lcuda and CMake's CUDA::cuda_driver need a driver",
}


def what_it_lacks(steps: Sequence[Step], missing: Sequence[Component]) -> Iterator[str]:
    wheels = {step.component for step in steps if step.source == "wheel"}
    nvcc = next((step for step in steps if step.component == "nvcc" and step.is_ours), None)
    stubs = [stub for name, stub in _NOT_IN_THE_WHEEL.items() if name in wheels]
    if nvcc and (missing or stubs):
        advice = (
            "NVIDIA's tarballs have them: set gpu_source=tarball, or source: tarball in a stack."
            if stubs or "nvcc" in wheels
            else "The next run adds them once the mirror, and the lock file if there is one, has them."
        )
        lacking = listed([*(str(part.extra) for part in missing), *stubs])
        yield f"CUDA {nvcc.cuda} from {nvcc.source} lacks {lacking}. {advice}"
