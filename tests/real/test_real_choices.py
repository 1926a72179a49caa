"""The fixes that are chosen for real packages, with the real package index. `make test-real`

Each fix is pasted into a shell, and the oracle then uses the packages. nvidia-smi is a double.
"""

import json
import shutil
import sys

import pytest

from lab import doubles, gpu
from lab.breakage import copy_of, doctor_says, oracle_says, pasted, variables_of
from lab.cache import CACHE, run
from lab.environments import NO_CPU_RUNTIME, install


@pytest.fixture
def folder(tmp_path_factory):
    """Beside the environments, so that copies of them are hard links."""
    folder = CACHE / tmp_path_factory.mktemp("choices").name
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


def bare(folder, *requirements):
    run(sys.executable, "-m", "venv", folder / "venv")
    install(folder / "venv", *requirements)
    return folder / "venv"


def with_driver(prefix, version):
    """The variables of a job that has an nvidia-smi, and no libcuda that a package could try to compute with."""
    smi = gpu.driver(version=version)["bin/nvidia-smi"]
    folder = doubles.write_tree(prefix.parent / "driver", {"nvidia-smi": smi})
    (folder / "nvidia-smi").chmod(0o755)
    return {**variables_of(prefix), "PATH": f"{prefix}/bin:{folder}:/usr/bin:/bin"}


def errors_in(prefix, variables, *words):
    found = [it for it in doctor_says(prefix, variables, *words)[1] if it["subject"] == str(prefix)]
    print(json.dumps([(it["message"], it["evidence"], it["fix"]) for it in found], indent=1))
    return found


@pytest.mark.parametrize(
    "requirements",
    [
        ("torch==2.14.1", "ctranslate2==4.9.5"),
        ("cupy-cuda12x==14.3.0",),
        ("onnxruntime-gpu==1.23.2", "onnx", "--override", NO_CPU_RUNTIME),
    ],
    ids=lambda it: " ".join(it[:2]),
)
def test_a_package_that_lacks_nvidias_libraries_gets_wheels(folder, requirements):
    prefix = bare(folder, *requirements)
    variables = with_driver(prefix, "580.95.05")
    assert oracle_says(prefix, variables)
    (fix,) = {it["fix"] for it in errors_in(prefix, variables) if it["id"] == "library-missing"}
    assert "ansible-playbook" not in fix
    after, complaint = pasted([fix], prefix, variables)
    assert complaint is None
    assert oracle_says(prefix, after) is None
    assert errors_in(prefix, after, "--quick") == []


def test_frameworks_for_two_cudas_are_told_that_they_cannot_share_an_environment(folder):
    prefix = copy_of("companions", folder)
    install(prefix, "jax[cuda13]==0.10.2")
    install(prefix, "tensorflow[and-cuda]==2.18.0")
    errors = errors_in(prefix, with_driver(prefix, "580.95.05"))
    assert [it["fix"] for it in errors if it["fix"]] == []
    clashes = [" ".join(it["evidence"]) for it in errors if it["id"] == "wheel-clobbered"]
    assert clashes
    assert all("cannot share an environment, so give TensorFlow 2.18.0 another one" in it for it in clashes)


def test_an_older_driver_gets_the_same_release_for_an_earlier_cuda(folder):
    prefix = copy_of("companions", folder)
    (too_old,) = errors_in(prefix, with_driver(prefix, "550.127.05"), "--quick")  # torch's own index is not asked
    assert "torch==2.14.1+cu126" in too_old["fix"]
    assert "torchvision==0.29.1+cu126" in too_old["fix"]
