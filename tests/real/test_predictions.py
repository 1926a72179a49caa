"""The audit of real frameworks, held against /proc/self/maps of real processes. `make test-real`"""

import json
import os
import shlex

import pytest

from lab import headers, real
from lab.environments import environment, host_with
from lab.playbooks import Controller

SYSTEM = "/usr/local/cuda/lib64"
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
from jax_cuda12_plugin import _versions as it
for name in ("cudnn", "cufft", "cupti", "cublas", "cusparse", "cusolver", "cuda_runtime"):
    with contextlib.suppress(RuntimeError):
        getattr(it, name + "_get_version")()
""",
    "onnxruntime": """
import onnxruntime as it
from onnxruntime.datasets import get_example
it.InferenceSession(get_example("sigmoid.onnx"), providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
""",
    "ctranslate2": "import ctranslate2",
}
PROCESS = """
import contextlib, ctypes, json, os
{use}
def mapped():
    return sorted({{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}})
for path in mapped():
    if os.path.basename(path).startswith(("libcudnn.so", "libcudnn-")):
        ctypes.CDLL(path).cudnnGetVersion()
print(json.dumps(mapped()))
"""


def audit(host, folder, name, variables):
    named = [{"path": str(environment(name)), "env": variables}]
    controller = Controller(folder, {"gpu01": host.variables}, gpu_environments=named, gpu_discover=False)
    return controller.play("playbooks/audit.yml").ok()


def really_mapped(host, name, framework, variables):
    assignments = [f"{key}={value}" for key, value in variables.items()]
    program = PROCESS.format(use=USE[framework])
    command = shlex.join(["env", *assignments, f"{environment(name)}/bin/python", "-c", program])
    files = json.loads(host.sh(command).splitlines()[-1])
    nvidias = ("libcud", "libcub", "libcuf", "libcup", "libcura", "libcus", "libnv", "libnccl")
    return {path for path in files if os.path.basename(path).startswith(nvidias)}


def assert_agreement(host, run, name, variables):
    """Each of NVIDIA's files in the process was predicted, and so no library came from another place."""
    (found,) = run.host["facts"]["environments"]
    checked = [item for item in found["frameworks"] if item["name"] in USE]
    assert checked
    for framework in checked:
        paths = [load["path"] for load in framework["loads"].values() if load["path"]]
        predicted = set(host.sh(shlex.join(["realpath", *paths])).splitlines())
        mapped = really_mapped(host, name, framework["name"], variables)
        print(f"{name} {framework['name']} {variables}: {len(mapped)} files mapped, {len(predicted)} predicted")
        assert any("libcudnn" in path for path in mapped)
        assert mapped - predicted == set()
        # The rest is what only work on a GPU opens.
        late = ("libcudnn_", "libcublas", "libnccl") if framework["name"] in ("jax", "ctranslate2") else "libcudnn_"
        assert [path for path in predicted - mapped if not os.path.basename(path).startswith(late)] == []


@pytest.fixture(scope="module")
def databricks():
    with host_with("tf-torch", system_cudnn="9.3.0.75") as host:
        yield host


def finding(run, name):
    (found,) = [item for item in run.host["findings"] if item["id"] == name]
    return {**found, "evidence": "\n".join(found["evidence"])}


def test_torchs_wheel_shadows_the_systems_cudnn(databricks, tmp_path):
    run = audit(databricks, tmp_path, "tf-torch", {})
    older, bundled = finding(run, "cudnn-older-than-build"), finding(run, "bundled-libraries")
    assert "TensorFlow 2.18.0" in older["message"]
    assert "loads cuDNN 9.1.0 but was built with 9.3.0" in older["message"]
    assert "nvidia/cudnn/lib/libcudnn.so.9 (RUNPATH; pinned by torch 2.5.1)" in older["evidence"]
    assert f"unused {SYSTEM}/libcudnn.so.9 (9.3.0)" in older["evidence"]
    assert older["fix"].endswith("pip install --no-deps nvidia-cudnn-cu12==9.3.0.75")
    assert "its own CUDA 12.4 and cuDNN 9.1.0" in bundled["message"]
    assert "the system's CUDA 12.6 and cuDNN 9.3.0" in bundled["message"]
    assert_agreement(databricks, run, "tf-torch", {})


def test_the_library_path_mixes_torchs_cudnn(databricks, tmp_path):
    variables = {"LD_LIBRARY_PATH": SYSTEM}
    run = audit(databricks, tmp_path, "tf-torch", variables)
    assert any(item["id"] == "mixed-install" and item["message"].startswith("torch") for item in run.host["findings"])
    assert_agreement(databricks, run, "tf-torch", variables)


@pytest.mark.parametrize("name", ["jax", "torch-cudnn8", "torch-cuda13"])
def test_an_environment_with_its_own_wheels(name, tmp_path):
    with host_with(name) as host:
        run = audit(host, tmp_path, name, {})
        assert run.host["status"] == "ok", run.output
        assert_agreement(host, run, name, {})


def test_frameworks_that_do_not_look_in_wheels(tmp_path):
    with host_with("ort") as host:
        assert "library-unreachable" in audit(host, tmp_path, "ort", {}).findings()
        folders = host.sh(f"ls -d {environment('ort')}/lib/*/site-packages/nvidia/*/lib").split()
        variables = {"LD_LIBRARY_PATH": ":".join(folders)}
        assert_agreement(host, audit(host, tmp_path, "ort", variables), "ort", variables)


@pytest.mark.parametrize("major", [12, 13])
def test_the_gpu_checks_calls_match_the_headers_of_later_cudas(major):
    cudnn = real.unpacked("nvidia-cudnn-cu12==9.3.0.75")
    assert headers.disagreements(real.cuda(major) / "include", cudnn / "include") == []
