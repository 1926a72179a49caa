"""Other releases of ansible-core than the one in .venv."""

import hashlib
import re

from .cache import CHECKOUT, cached, run
from .images import conda_python

OLDEST, NEWEST = "2.16", "2.22"
_CONTROLLER_PYTHONS = {OLDEST: "3.12", NEWEST: "3.13"}


def core(release, *tools):
    """The folder with that release's commands, and with those `tools` as requirements-dev.txt pins them."""
    needed, python = (CHECKOUT / "meta/requirements.txt").read_text(), _CONTROLLER_PYTHONS[release]
    pins = [re.search(f"(?m)^{tool}==.*", (CHECKOUT / "requirements-dev.txt").read_text()).group() for tool in tools]

    def install(folder):
        base = cached(f"cores/python{python}", lambda it: conda_python(python, it / "env"))
        run(base / "env/bin/python", "-m", "venv", folder)
        wanted = f"ansible-core=={release}.*", *pins, "-r", CHECKOUT / "meta/requirements.txt"
        run(folder / "bin/pip", "install", "--no-compile", *wanted)

    return (
        cached(f"cores/{release}-{hashlib.sha256(''.join([needed, *pins]).encode()).hexdigest()[:8]}", install) / "bin"
    )
