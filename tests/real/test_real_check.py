"""`gpufleet check` on real requirements, held against `doctor --quick` on the environment that uv installs from them.

The GPU and its driver are doubles, the same for both.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from lab import doubles, gpu
from lab.cache import CHECKOUT, run, tool
from lab.environments import install

T4, A100, H100 = ("7.5", "570.124.06"), ("8.0", "550.127.05"), ("9.0", "580.95.05")
V100, B200 = ("7.0", "580.95.05"), ("10.0", "580.95.05")
SOUND = [
    ("torch==2.5.1", A100),
    ("torch==2.14.1", H100),
    ("torch==2.14.1 torchvision==0.29.1 torchaudio==2.11.1 bitsandbytes==0.51.0", B200),
    ("tensorflow[and-cuda]==2.18.0", H100),
    ("jax[cuda12]==0.10.2 optax", H100),
    ("jax[cuda12]==0.8.0", T4),
    ("cupy-cuda12x[ctk]==14.3.0 numba-cuda[cu12]", H100),
    ("xgboost==3.2.0", A100),
    ("torch==2.5.1 faster-whisper==1.2.1", A100),
    ("vllm==0.35.0", H100),
]
FAULTY = [
    ("tensorflow==2.18.0 torch==2.5.1", A100),
    ("torch==2.14.1 bitsandbytes==0.50.2", A100),
    ("torch==2.14.1 torchvision==0.29.1", V100),
    ("torch==2.5.1 numpy", B200),
    ("tensorflow==2.18.0", T4),
    ("onnxruntime-gpu==1.23.2", A100),
    ("onnxruntime-gpu[cuda,cudnn]==1.23.2 faster-whisper==1.2.1", H100),
    ("ctranslate2==4.9.5 nvidia-cublas-cu12==12.4.5.8", T4),
    ("torch==2.5.1 cupy-cuda12x==14.3.0 jax[cuda12-local]==0.10.2", A100),
    ("jax[cuda12]==0.8.0 nvidia-cudnn-cu12==9.8.0.87", H100),
]


def gpufleet(variables, *words):
    command = [sys.executable, "-m", "gpufleet", *map(str, words), "--json"]
    finished = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert finished.returncode in (0, 1), finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize(("requirements", "machine"), SOUND + FAULTY, ids=[text for text, _ in SOUND + FAULTY])
def test_the_findings_are_the_doctors(requirements, machine, tmp_path):
    driver = doubles.write_tree(tmp_path / "driver", gpu.driver(2, capability=machine[0], version=machine[1]))
    (driver / "bin/nvidia-smi").chmod(0o755)
    variables = {
        **os.environ,
        "PYTHONPATH": str(CHECKOUT / "src"),
        "PATH": f"{driver}/bin:{os.environ['PATH']}",
        "PIP_CONSTRAINT": os.devnull,  # uv knows none of pip's
        "LD_LIBRARY_PATH": f"{driver}/lib",
    }
    venv = tmp_path / "venv"
    run(tool("uv"), "venv", "--python", sys.executable, venv)
    install(venv, *requirements.split())
    python = "{}.{}".format(*sys.version_info)

    (kind,) = gpufleet(variables, "check", *requirements.split(), "--python", python)["checks"][0]["kinds"]
    (host,) = gpufleet(variables, "doctor", "--quick", venv)["hosts"].values()
    shutil.rmtree(venv)

    installed = {
        (it["id"], it["severity"], it["message"].replace(f" in {venv}", ""))
        for it in host["findings"]
        if it["severity"] != "info" and it["subject"].startswith(str(venv))
        if not re.search(r"lacks cu[A-Z]", it["message"])  # the double has few of the driver's functions
    }
    checked = {(it["id"], it["severity"], it["message"]) for it in kind["findings"]}
    if any(name == "wheel-clobbered" for name, _, _ in installed):
        # The rest depends on which wheel the installer happens to write last, and check takes the worse case.
        installed = {(name, "error", message) for name, _, message in installed if name == "wheel-clobbered"}
    assert checked == installed
    assert kind["fits"] == ((requirements, machine) in SOUND)
