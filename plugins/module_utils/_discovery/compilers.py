"""What a build in an environment would compile with."""

from __future__ import annotations

import os
import shutil
from typing import Sequence

from .._model.compilers import ChosenToolkit, Compilers
from .distributions import Site
from .environments import Environment
from .frameworks import Framework
from .shell import Shell
from .toolkits import DEFAULT_TOOLKIT, home_of, toolkit_files, toolkit_version


def describe_compilers(
    environment: Environment, sites: Sequence[Site], frameworks: Sequence[Framework], shell: Shell
) -> Compilers:
    compiles = any(framework.rule.get("compiles") for framework in frameworks)
    return {"toolkit": _toolkit_for_builds(environment.path, shell) if compiles else None}


def _toolkit_for_builds(prefix: str, shell: Shell) -> ChosenToolkit:
    """As torch.utils.cpp_extension chooses: CUDA_HOME or CUDA_PATH, else nvcc on PATH, else /usr/local/cuda."""
    nvcc = shutil.which("nvcc", path=":".join([f"{prefix}/bin", *shell.entries("PATH")]))
    choices = [(name, shell.variables.get(name)) for name in ("CUDA_HOME", "CUDA_PATH")]
    choices += [("PATH", nvcc and home_of(nvcc)), ("default", DEFAULT_TOOLKIT)]
    chosen_by, home = next((name, os.path.realpath(home)) for name, home in choices if home)
    return {"version": toolkit_version(home), **toolkit_files(home), "chosen_by": chosen_by}
