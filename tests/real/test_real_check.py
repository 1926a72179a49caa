"""`gpufleet check` held against `doctor --quick`: on what uv installs from real requirements, and inside an image.

The GPU and its driver are doubles, the same for both.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from lab import doctor, doubles, gpu, images, real, venvs
from lab.cache import CHECKOUT, run, tool
from lab.containers import LIMITS, Engine
from lab.doubles import Link
from lab.environments import install
from lab.venvs import VENV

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
        # How ONNX Runtime fares depends on which of its wheels uv happens to write last. check takes the worse case.
        others = (it for it in installed if "ONNX Runtime" not in it[2])
        installed = {
            (name, "error" if name == "wheel-clobbered" else severity, text) for name, severity, text in others
        }
    assert checked == installed
    assert kind["fits"] == ((requirements, machine) in SOUND)


CONTAINERFILE = f"""
FROM scratch
COPY . /
RUN echo /usr/local/cuda/lib64 > /etc/ld.so.conf.d/cuda.conf && ldconfig
ENV PATH={VENV}/bin:/usr/bin:/bin LD_LIBRARY_PATH=/usr/local/cuda/lib64
"""


def test_an_image_with_real_cudnn_gets_the_findings_of_the_doctor_inside_it(tmp_path_factory):
    """Its wheel has cuDNN 9.1 and its toolkit 9.3, both NVIDIA's own. The frameworks around them are doubles."""
    engine, context, tools = Engine(tmp_path_factory.mktemp("e")), *map(tmp_path_factory.mktemp, ("context", "tools"))
    run("cp", "-a", f"{images.layers('debian12')[0][0]}/.", context)
    packages = venvs.torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75"), venvs.cuda_wheels()
    venv = doubles.write_tree(context / VENV[1:], {**venvs.venv(*packages), "bin/python": Link("/usr/bin/python3")})
    with zipfile.ZipFile(real.wheel("nvidia-cudnn-cu12==9.1.0.70")) as wheel:
        wheel.extractall(venv / venvs.SITE)
    (context / "usr/local/cuda").mkdir()
    run("cp", "-a", real.unpacked("nvidia-cudnn-cu12==9.3.0.75") / "lib", context / "usr/local/cuda/lib64")
    doubles.write_tree(tools, gpu.driver(version=A100[1]))
    (tools / "bin/nvidia-smi").chmod(0o755)
    wheel, one_file = doctor.build(tools / "dist")
    try:
        engine.build("train:1", CONTAINERFILE, context)
        shutil.rmtree(context)
        variables = {**engine.variables, "TMPDIR": str(tools)}
        checked = run(
            "sh",
            "-c",
            '"$@"; true',
            "sh",
            doctor.install(tools / "tool", wheel),
            "check",
            "train:1",
            "--gpu=A100",
            f"--driver={A100[1]}",
            "--json",
            env=variables,
        )
        container = engine.run("buildah", "from", "--pull=never", *LIMITS, "train:1").strip()
        script = f"cp /tools/bin/* /usr/bin; cp /tools/lib/* /usr/lib; ldconfig; python3 /tools/dist/{one_file.name}"
        options = ("--isolation=chroot", "--network=host", f"--volume={tools}:/tools:ro")
        inside = engine.run("buildah", "run", *options, container, "sh", "-c", f"{script} doctor --quick --json; true")
    finally:
        engine.run("buildah", "rm", "--all")
        engine.run("buildah", "rmi", "--all")

    (kind,), (host,) = json.loads(checked)["checks"][0]["kinds"], json.loads(inside)["hosts"].values()
    theirs = [it for it in host["findings"] if it["severity"] != "info" and it["subject"].startswith(VENV)]
    assert [(it["id"], it["message"]) for it in kind["findings"]] == [(it["id"], it["message"]) for it in theirs]
    assert "mixed-install" in [it["id"] for it in theirs]
