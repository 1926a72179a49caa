"""Environments with the newest release that the package index offers. Each is built once a day."""

import datetime

from . import images
from .cache import CACHE, cached, run
from .environments import install

PYTHON = "3.13"
# With none of NVIDIA's wheels, so that a plan must bring them. torch cannot be had without.
REQUIREMENTS = {
    "tensorflow": ("tensorflow",),
    "torch": ("torch",),
    "jax": ("jax[cuda13-local]",),
    "onnxruntime": ("onnxruntime-gpu",),
    "ctranslate2": ("ctranslate2",),
    "cupy": ("cupy-cuda13x",),
}


def python():
    """The prefix of a Python that is new enough for all of them."""
    return cached(f"python{PYTHON}", lambda folder: images.conda_python(PYTHON, folder / "env")) / "env"


def environment(name):
    def create(folder):
        run(python() / "bin/python", "-m", "venv", "--without-pip", folder)
        install(folder, *REQUIREMENTS[name])

    today = datetime.date.today().isoformat()
    run("rm", "-rf", "--one-file-system", *(day for day in CACHE.glob("newest/*") if day.name != today))
    return cached(f"newest/{today}/{name}", create)
