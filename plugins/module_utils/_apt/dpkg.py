"""What dpkg's database says, read from its files."""

from __future__ import annotations

import os
import re
from typing import Callable, NamedTuple

from .._files import list_folder, read_text

FOLDER = "/var/lib/dpkg"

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
_NAME = re.compile(r"(?m)^Package: (.*)")
_CUDA = re.compile(r"(lib)?(cu(da|dnn|blas|sparse|solver|rand|fft|pti|tensor)|nv(infer|jit|onnx|vm)|nccl|tensorrt)")


class Package(NamedTuple):
    version: str
    state: str  # installed, or where dpkg was interrupted: half-installed, unpacked and so on


def is_driver(name: str) -> bool:
    return bool(_DRIVER.fullmatch(name)) and not _NOT_THE_DRIVER.fullmatch(name)


def is_cuda(name: str) -> bool:
    return bool(_CUDA.match(name))


def packages(is_wanted: Callable[[str], bool] = bool) -> dict[str, Package]:
    """Those that have files on the host. After an interruption, the newest records are in updates/."""
    files = ["status", *(f"updates/{name}" for name in list_folder(f"{FOLDER}/updates") if name.isdigit())]
    found = {}
    for file in files:
        for stanza in read_text(f"{FOLDER}/{file}", 64 << 20).split("\n\n"):
            name = _NAME.search(stanza)
            if not (name and is_wanted(name[1])):
                continue
            fields = dict(re.findall(r"(?m)^(Status|Version|Architecture): (.*)", stanza))
            if fields.get("Architecture") not in ("i386", "armhf"):
                found[name[1]] = Package(fields.get("Version", ""), fields.get("Status", "").rpartition(" ")[2])
    return {name: item for name, item in found.items() if item.state not in ("not-installed", "config-files")}


def installed(is_wanted: Callable[[str], bool] = bool) -> dict[str, str]:
    return {name: item.version for name, item in packages(is_wanted).items() if item.state == "installed"}


def libraries_of(name: str) -> list[str]:
    lists = (f"{FOLDER}/info/{name}{suffix}.list" for suffix in ("", ":amd64", ":arm64"))
    return [path for file in lists for path in read_text(file).splitlines() if ".so" in os.path.basename(path)]


def has_lost_files(name: str) -> bool:
    return not all(
        os.path.lexists(path) and (os.path.islink(path) or os.path.getsize(path)) for path in libraries_of(name)
    )
