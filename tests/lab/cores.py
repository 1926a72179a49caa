"""Other releases of ansible-core than the one in .venv."""

import hashlib

from .cache import CHECKOUT, cached, run
from .images import conda_python

NEWEST = "2.22"
_CONTROLLER_PYTHON = "3.13"  # runs every core from 2.18 to the newest


def core(release):
    """The folder with that release's commands."""
    requirements = CHECKOUT / "meta/requirements.txt"

    def install(folder):
        base = cached(f"cores/python{_CONTROLLER_PYTHON}", lambda it: conda_python(_CONTROLLER_PYTHON, it / "env"))
        run(base / "env/bin/python", "-m", "venv", folder)
        run(folder / "bin/pip", "install", f"ansible-core=={release}.*", "-r", requirements)

    return cached(f"cores/{release}-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}", install) / "bin"
