"""Real frameworks in real processes, and what they map, held against the audit's prediction."""

import json
import os
import shlex

# What each framework opens when it first uses the GPU, made to happen with none.
USE = {
    "tensorflow": """
import tensorflow as it
library = ctypes.CDLL(os.path.dirname(it.__file__) + "/libtensorflow_framework.so.2")
out = ctypes.c_int()
library.cudnnGetVersion(), library.cudaRuntimeGetVersion(ctypes.byref(out))
for name in ("cublas", "cufft", "cusolver", "cusparse"):
    getattr(library, name + "GetProperty", lambda *_: 0)(0, ctypes.byref(out))
""",
    "torch": """
import torch as it
it.backends.cudnn.version()
ctypes.CDLL(os.path.dirname(it.__file__) + "/lib/libtorch_cuda_linalg.so")
""",
    "jax": """
import jax
plugin = importlib.import_module("jax_plugins." + os.listdir(os.path.dirname(jax.__file__) + "_plugins")[0])
getattr(plugin, "_load_nvidia_libraries", lambda: None)()
it = importlib.import_module(f"jax_cuda{plugin.__name__[-2:]}_plugin._versions")
for name in ("cudnn", "cufft", "cupti", "cublas", "cusparse", "cusolver", "cuda_runtime"):
    with contextlib.suppress(RuntimeError, SystemError):
        getattr(it, name + "_get_version")()
""",
    "onnxruntime": """
import onnxruntime as it
from onnxruntime.datasets import get_example
it.InferenceSession(get_example("sigmoid.onnx"), providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
""",
    "ctranslate2": "import ctranslate2",
    "cupy": """
import cupy.cuda
from cupy_backends.cuda import libs
libs.cublas, libs.curand, libs.cusparse, libs.cusolver, cupy.cuda.cufft, libs.nvrtc.getVersion()
""",
}
PROCESS = """
import contextlib, ctypes, importlib, json, os
{use}
def mapped():
    return sorted({{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}})
for path in mapped():
    if os.path.basename(path).startswith(("libcudnn.so", "libcudnn-")):
        ctypes.CDLL(path).cudnnGetVersion()
print(json.dumps(mapped()))
"""
_NVIDIAS = ("libcud", "libcub", "libcuf", "libcup", "libcura", "libcus", "libnv", "libnccl")
# What only work on a GPU opens.
_LATE = {
    "jax": ("libcublas", "libnccl"),
    "ctranslate2": ("libcublas",),
    "onnxruntime": ("libcudnn.", "libcufft."),
}


def assert_predicted(host, prefix, framework, variables, first=""):
    """Each of NVIDIA's files in the process was predicted, and so no library came from another place."""
    program = PROCESS.format(use=f"{first}\n{USE[framework['name']]}")
    assignments = [f"{key}={value}" for key, value in variables.items()]
    said = host.sh(shlex.join(["env", *assignments, f"{prefix}/bin/python", "-c", program]))
    mapped = {path for path in json.loads(said.splitlines()[-1]) if os.path.basename(path).startswith(_NVIDIAS)}
    paths = [load["path"] for load in framework["loads"].values() if load["path"]]
    predicted = set(host.sh(shlex.join(["realpath", *paths])).splitlines())
    print(f"{framework['name']} {framework['version']} {variables}: {len(mapped)} mapped, {len(predicted)} predicted")

    assert mapped - predicted == set()
    late = ("libcudnn_", *_LATE.get(framework["name"], ()))
    unmapped = predicted - mapped
    assert [path for path in unmapped if not os.path.basename(path).startswith(late)] == []
    # The real loader must at least be able to load those, in that environment's Python.
    opening = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"
    others = [path for path in unmapped if "libcudnn_" not in path]
    host.sh(shlex.join(["env", *assignments, f"{prefix}/bin/python", "-c", opening, *sorted(others)]))
