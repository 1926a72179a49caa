"""Which names are NVIDIA's, of packages and of libraries, and which CUDA a package is for."""

from __future__ import annotations

import re

# The driver's packages, as NVIDIA, Debian and Ubuntu name them. cuda-driver-dev holds only the link-time stub.
DRIVER_PATTERNS = (
    "cuda-drivers*",
    "libcuda1",
    "libcudadebugger1",
    "lib*-nvidia*",
    "libnvcuvid1",
    "libnvidia-*",
    "libnvoptix1",
    "libxnvctrl*",
    "linux-*-nvidia-*",
    "firmware-nvidia-*",
    "nvidia-*",
    "xserver-xorg-video-nvidia*",
)
_DRIVER = re.compile("|".join(pattern.replace("*", ".*") for pattern in DRIVER_PATTERNS))
_NOT_THE_DRIVER = re.compile(r"(lib)?nvidia-(container|cuda-|cudnn|docker|gds).*")
_CUDA = re.compile(
    r"(lib)?(cu(da|dnn|blas|sparse|solver|rand|fft|file|pti|tensor)|nv(infer|jit|onnx|vm|jpeg|fatbin|shmem)|npp|nccl)"
    r"|tensorrt|nvidia-(cuda|cudnn)"
)
_WHEELS = ("nvidia-", "cutensor", "tensorrt")
_LIBRARY = re.compile(r"lib(cu(?!rl|ps|rses)|nv(?!me|im|pair)|nccl|npp)")
_CUDA_MAJOR = re.compile(r"(?:-cu|cuda-?)([0-9]{2})\b|-([0-9]{2})-[0-9]+(?: |$)")


def is_driver_package(name: str) -> bool:
    return bool(_DRIVER.fullmatch(name)) and not _NOT_THE_DRIVER.fullmatch(name)


def is_cuda_package(name: str) -> bool:
    """Of apt or conda: one of CUDA's own, or of a library on top of it."""
    return bool(_CUDA.match(name))


def is_nvidia_wheel(project: str) -> bool:
    return project.startswith(_WHEELS)


def is_nvidia_library(file_name: str) -> bool:
    return bool(_LIBRARY.match(file_name))


def cuda_major_of(name: str = "", version: str = "") -> str | None:
    """From nvidia-cudnn-cu12, libcudnn9-cuda-12, libcublas-12-6, or the version 8.9.7.29-1+cuda12.2."""
    found = _CUDA_MAJOR.search(f"{name} {cuda_suffix(version) and 'cuda' + cuda_suffix(version)}")
    return found[1] or found[2] if found else None


def cuda_suffix(version: str) -> str:
    """The 12.2 of 8.9.7.29-1+cuda12.2, or nothing."""
    return version.partition("+cuda")[2]
