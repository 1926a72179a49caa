"""`gpufleet fix` on real packages under real uv, Poetry, pixi and micromamba, and on PYTHONPATH. `make test-real`"""

import os
import subprocess
import sys

import pytest

from lab import doubles, gpu, images, projects
from lab.cache import CHECKOUT, run, tool
from lab.doctor import User
from lab.doubles import contents
from lab.environments import install
from lab.projects import sh

TORCH = "torch==2.14.1"


@pytest.fixture
def user(tmp_path):
    """With this machine's index and caches."""
    user = User(tmp_path / "home")
    own = {"PYTHONPATH": str(CHECKOUT / "src"), "XDG_STATE_HOME": str(tmp_path / "state")}
    user.variables = {**os.environ, **own, "PATH": f"{projects.tools()}:/usr/bin:/bin"}
    user.variables.pop("VIRTUAL_ENV", None)
    yield user
    run("rm", "-rf", user.home)


def works(prefix, program, **variables):
    command = [prefix / "bin/python", "-B", "-c", program]
    return subprocess.run(command, env=variables, capture_output=True, check=False).returncode == 0


def test_bitsandbytes_in_a_uv_project_stays_fixed_after_uv_run(user):
    folder = user.home / "train"
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "train"\nversion = "1"\nrequires-python = "==3.11.*"\n'
        f'dependencies = ["{TORCH}", "bitsandbytes==0.45.5"]\n'
        "[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n"
    )
    sh(f"uv sync --python {os.path.realpath(sys.executable)}", user.variables, folder)
    before = contents(folder)
    said = user.run("fix", folder, "--yes")
    assert (said.returncode, "Done." in said.stdout) == (0, True), said.stdout
    version = "uv run python -c 'import importlib.metadata as it; print(it.version(\"bitsandbytes\"))'"
    assert sh(version, user.variables, folder) != "0.45.5"
    assert user.run("doctor", folder).returncode == 0
    assert "is undone" in user.run("undo", folder).stdout
    assert contents(folder) == before


PROJECTS = {
    "poetry": (
        "pyproject.toml",
        '[project]\nname = "train"\nversion = "1"\nrequires-python = ">=3.11,<3.12"\n'
        'dependencies = ["cupy-cuda12x==14.3.0"]\n[tool.poetry]\npackage-mode = false\n',
        "poetry sync",
        ".venv",
    ),
    "pixi": (
        "pixi.toml",
        '[workspace]\nname = "train"\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]\n'
        'conda-pypi-map = { conda-forge = "map.json" }\n'  # or pixi would fetch one from its makers' server
        '[dependencies]\npython = "3.11.*"\n[pypi-dependencies]\ncupy-cuda12x = "==14.3.0"\n',
        "pixi install",
        ".pixi/envs/default",
    ),
}


@pytest.mark.parametrize("manager", PROJECTS)
def test_the_wheels_that_cupy_lacks_outlive_a_sync(user, manager):
    """nvidia-smi is a double, so CuPy loads its libraries afterwards and still cannot compute."""
    (file, text, sync, environment), folder = PROJECTS[manager], user.home / "train"
    doubles.write_tree(folder, {file: text, "map.json": "{}"})
    smi = doubles.write_tree(user.home / "bin", {"nvidia-smi": gpu.driver(version="580.95.05")["bin/nvidia-smi"]})
    (smi / "nvidia-smi").chmod(0o755)
    user.variables |= projects.variables_with_tools(user.home)
    user.variables |= {"PATH": f"{smi}:{user.variables['PATH']}", "POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    sh(sync, user.variables, folder)
    run("chmod", "-R", "go-w", folder)
    before, loading = contents(folder), "from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()"
    assert not works(folder / environment, loading)
    said = user.run("fix", folder / environment, "--yes")
    assert "To undo it" in said.stdout, said.stdout
    assert "nvidia-cuda-nvrtc-cu12" in (folder / file).read_text()
    sh(sync, user.variables, folder)
    assert works(folder / environment, loading)
    assert not [
        it for it in user.host("doctor", "--quick", folder / environment)["findings"] if it["severity"] == "error"
    ]
    said = user.run("undo", folder / environment)
    assert "is undone" in said.stdout, said.stdout
    assert contents(folder) == before


def test_condas_torchvision_takes_the_place_of_pips(user):
    prefix, nms = (
        user.home / "env",
        "import torch, torchvision; torchvision.ops.nms(torch.rand(2, 4), torch.rand(2), 1)",
    )
    images.conda_python("3.11", prefix, "pytorch-cpu=2.13", "pillow", "numpy")
    install(prefix, "--no-deps", "torchvision==0.28.*")
    run("chmod", "-R", "go-w", prefix)  # or root would not run it
    before = contents(prefix)
    assert not works(prefix, nms)
    said = user.run("fix", prefix, "--yes")
    assert (said.returncode, "Done." in said.stdout) == (0, True), said.stdout
    assert works(prefix, nms)
    assert "is undone" in user.run("undo", prefix).stdout
    assert contents(prefix) == before


def test_torchaudio_is_fixed_in_its_folder_on_pythonpath(user):
    venv, target = user.home / "venv", user.home / "extra"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install(venv, TORCH, "numpy")
    run(tool("uv"), "pip", "install", "--python", venv, "--no-deps", "--target", target, "torchaudio==2.8.0")
    (target / ".lock").unlink()
    user.variables["PYTHONPATH"] += f":{target}"
    before, in_the_venv = contents(target), set(venv.glob("lib/*/site-packages/*"))
    assert not works(venv, "import torchaudio", PYTHONPATH=str(target))
    said = user.run("fix", venv, "--yes")
    assert (said.returncode, "Done." in said.stdout) == (0, True), said.stdout
    assert works(venv, "import torchaudio", PYTHONPATH=str(target))
    assert set(venv.glob("lib/*/site-packages/*")) == in_the_venv
    assert "is undone" in user.run("undo", venv).stdout
    assert contents(target) == before
