"""What a toolkit goes without, because its source does not have it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._diagnosis.evidence import listed
from .._knowledge.tables import Component
from .plan import Step

_STUB = "the driver's stub libcuda.so, without which nvcc -lcuda and CMake's CUDA::cuda_driver need a driver"


def what_it_lacks(steps: Sequence[Step], missing: Sequence[Component]) -> Iterator[str]:
    sources = {step.component: step.source for step in steps if step.is_ours}
    nvcc = next((step for step in steps if step.component == "nvcc" and step.is_ours), None)
    lacking = [str(part.extra) for part in missing] + ([_STUB] if sources.get("cudart") == "wheel" else [])
    if nvcc and lacking:
        advice = (
            "NVIDIA's tarballs have them: set gpu_source=tarball."
            if "wheel" in (nvcc.source, sources.get("cudart"))
            else "The next run adds them once the mirror, and the lock file if there is one, has them."
        )
        yield f"CUDA {nvcc.cuda} from {nvcc.source} lacks {listed(lacking)}. {advice}"
