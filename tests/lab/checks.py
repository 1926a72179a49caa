"""For `gpufleet check`: wheels that are doubles of the frameworks, reports of fleets, and the command itself."""

import contextlib
import io
import json
import os
import random

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.main import main

from . import venvs
from .doubles import needing
from .facts import with_gpu

PLATFORM = "py3-none-manylinux2014_x86_64"
LARGE = random.Random(0).randbytes((3 << 20) + 1000)  # no ELF file, so a check that read it would say so
_CUDA_13 = {"cuda-runtime": "libcudart.so.13", "cublas": "libcublas.so.13 libcublasLt.so.13"}
# The release, its CUDA, its cuDNN and its GPU code, as in the real wheels.
TORCHES = (
    ("2.5.1", "12.4", "9.1.0.70", "50 60 70 75 80 86 90"),
    ("2.7.1", "12.6", "9.5.1.17", "50 60 70 75 80 86 90"),
    ("2.10.0", "12.8", "9.10.2.21", "70 75 80 86 90 100 120"),
    ("2.14.1", "13.0", "9.24.0.43", "75 80 86 90 100 120"),
)


def publish_frameworks(index):
    for folder, project, version, sonames in venvs.CUDA_12:
        files = {f"nvidia/{folder}/lib/{name}": project for name in sonames}
        index.add(f"nvidia-{project}-cu12", version, files=files, tag=PLATFORM)
    for version in ("12.1.105", "12.4.127"):
        index.add(
            "nvidia-nvjitlink-cu12", version, files={"nvidia/nvjitlink/lib/libnvJitLink.so.12": version}, tag=PLATFORM
        )
    for project, sonames in _CUDA_13.items():
        index.add(
            f"nvidia-{project}", "13.0.96", files={f"nvidia/cu13/lib/{it}": it for it in sonames.split()}, tag=PLATFORM
        )
    tools = {"nvidia/cuda_nvcc/bin/ptxas": "", "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": ""}
    index.add("nvidia-cuda-nvcc-cu12", "12.5.82", files=tools, tag=PLATFORM)
    for version in ("9.3.0.75", *(row[2] for row in TORCHES)):
        files = {f"nvidia/cudnn/lib/libcudnn{part}.so.9": version for part in ("", "_graph")}
        index.add(f"nvidia-cudnn-cu{13 if version.startswith('9.24') else 12}", version, files=files, tag=PLATFORM)
    of_cuda_12 = [f"nvidia-{project}-cu12" for project in ("nvjitlink", *(row[1] for row in venvs.CUDA_12))]
    for version, cuda, cudnn, code in TORCHES:
        major = cuda[:2]
        folders = ["cu13", "cudnn", *(row[0] for row in venvs.CUDA_12)]
        rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN:" + ":".join(f"$ORIGIN/../../nvidia/{it}/lib" for it in folders)
        files = {
            "torch/version.py": f"cuda: Optional[str] = {cuda!r}\n",
            "torch/include/ATen/cuda/CUDAConfig.h": ";".join(f"arch=compute_{it},code=sm_{it}" for it in code.split()),
            "torch/lib/libtorch_global_deps.so": needing(
                "libtorch_global_deps.so", [f"libcudart.so.{major}"], "", rpath
            ),
            "torch/lib/libtorch_cuda.so": LARGE,
        }
        wheels = of_cuda_12 if major == "12" else [f"nvidia-{project}" for project in _CUDA_13]
        tag = PLATFORM if version == "2.5.1" else "py3-none-manylinux_2_28_x86_64"
        index.add("torch", version, [*wheels, f"nvidia-cudnn-cu{major}=={cudnn}"], files, tag)
        vision = f"0.{int(version.split('.')[1]) + 15}.0"
        index.add("torchvision", vision, [f"torch=={version}"], {"torchvision/__init__.py": "import torch"})
    files = {
        "tensorflow/python/platform/build_info.py": repr(
            [("cuda_compute_capabilities", ["sm_60", "sm_70", "sm_80", "compute_90"]), ("cuda_version", "12.5.1")]
        ),
        "tensorflow/libtensorflow_framework.so.2": LARGE,
    }
    optional = [*of_cuda_12, "nvidia-cudnn-cu12==9.3.0.75", "nvidia-cuda-nvcc-cu12==12.5.82"]
    index.add("tensorflow", "2.18.0", [f'{text}; extra == "and-cuda"' for text in optional], files, PLATFORM)
    index.add("plain", "1.0")
    index.add("for-windows", "1.0", tag="py3-none-win_amd64")
    index.add_source("compiled", "1.0")


def host(gpu, capability, driver, **others):
    facts = with_gpu(capability, driver, **others)
    facts["gpus"][0]["name"], facts["tools"]["gcc"] = gpu, "12"
    return facts


def write_report(path, hosts, findings=None):
    """Only what a check reads of a report. A host without facts was not reached."""
    entries = {name: {"facts": facts, "findings": (findings or {}).get(name, [])} for name, facts in hosts.items()}
    path.write_text(json.dumps({"schema": 1, "hosts": entries}))
    return path


def command(*words):
    """The exit status, and all that `gpufleet check` prints. It runs in this process."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        status = main(["check", *map(os.fspath, words)])
    return status, said.getvalue()


def answer(*words):
    status, said = command(*words, "--json")
    assert status != 2, said
    (checked,) = json.loads(said)["checks"]
    assert status == (0 if all(kind["fits"] for kind in checked["kinds"]) else 1)
    return checked


def ids(kind):
    return [finding["id"] for finding in kind["findings"]]
