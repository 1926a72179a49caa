"""Real Python environments, for `make test-real`. Together they take about 25 GB."""

import sys

from .cache import cached, run

REQUIREMENTS = {
    "tf-torch": ("tensorflow==2.18.0", "torch==2.5.1"),
    "jax": ("jax[cuda12]==0.4.38",),
    "ort": ("onnxruntime-gpu==1.20.2", "ctranslate2==4.5.0", "nvidia-cudnn-cu12==9.1.0.70", "cupy-cuda12x==13.3.0"),
    "torch-cudnn8": ("torch==2.2.2", "numpy<2"),
    "torch-cuda13": ("torch==2.14.1",),
}


def environment(name):
    def create(folder):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "--no-cache-dir", "--no-compile", *REQUIREMENTS[name])

    return cached(f"environments/{name}", create)
