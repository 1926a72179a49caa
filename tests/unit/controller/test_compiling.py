"""Compiling at install time and at run time, on hosts built from files."""

import pytest

from lab import machines, venvs
from lab.cases import TOOLKIT
from lab.doubles import Link
from lab.venvs import SITE, VENV, cuda_wheels, cudnn_wheel, distribution, torch, venv

INCOMPLETE = "jit-incomplete"
FOR_XLA = {"nvvm/libdevice/libdevice.10.bc": "", "bin/ptxas": ""}
NVCC_WHEEL = f"{VENV}/{SITE}/nvidia/cuda_nvcc"
PYTHON_H, GCC = {"/usr/include/python3.11/Python.h": ""}, {"/usr/bin/gcc": ""}
DEEPSPEED = distribution("deepspeed", "0.12.3", {})
MATH_HEADERS = {f"include/{name}": "" for name in ("cusparse.h", "cublas_v2.h", "cusolverDn.h", "curand.h")}


def environment(host, *packages):
    machines.gpu_server(host)
    host.write({"/usr/bin/c++": ""})
    host.write(venv(*packages, cuda_wheels(), cudnn_wheel("9.3.0.75")), VENV)


def with_torch(host, *packages):
    environment(host, torch("2.5.1", "9.3.0.75"), *packages)


def after(host, fix, **variables):
    """The problems of the job that follows the fix."""
    return host.problems(env=host.paste(fix, {"PATH": "/usr/bin", **variables}))


def test_condas_libdevice_lies_where_xla_does_not_look(host):
    environment(host, venvs.tensorflow("2.11.0", "9.3.0.75"))
    machines.remove(host, f"{VENV}/pyvenv.cfg")
    host.write({"conda-meta/history": "", "bin/python3": Link("python"), "lib/libdevice.10.bc": ""}, VENV)
    finding = host.problem(INCOMPLETE)
    assert finding.message.endswith("cannot compile with XLA: it finds no libdevice and no ptxas")
    assert f"unused {VENV}/lib/libdevice.10.bc (XLA does not look there)" in finding.evidence
    install, export = finding.fix.split(" && ")
    assert install == f"{VENV}/bin/pip install --no-deps 'nvidia-cuda-nvcc-cu12==12.5.*'"
    host.write(FOR_XLA, NVCC_WHEEL)
    assert host.problem(INCOMPLETE).fix == export
    assert after(host, export, XLA_FLAGS="--xla_gpu_cuda_data_dir=/gone --other") == []


@pytest.mark.parametrize(
    "framework", [venvs.tensorflow("2.18.0", "9.3.0.75"), venvs.jax("0.4.38", "9.1")], ids=["tf", "jax"]
)
@pytest.mark.parametrize("root", [NVCC_WHEEL, TOOLKIT])
def test_where_xla_looks_by_itself(host, framework, root):
    environment(host, framework)
    assert " && " not in host.problem(INCOMPLETE).fix
    host.write(FOR_XLA, root)
    assert host.problems() == []


@pytest.mark.parametrize(
    "framework", [venvs.tensorflow("2.18.0", "9.3.0.75"), venvs.jax("0.4.38", "9.1")], ids=["tf", "jax"]
)
def test_xla_does_not_read_cuda_home(host, framework):
    environment(host, framework)
    host.write({**FOR_XLA, "version.txt": "CUDA Version 12.6.1"}, "/opt/cuda 12")
    assert after(host, host.problem(INCOMPLETE, env={"CUDA_HOME": "/opt/cuda 12"}).fix) == []


def test_an_activation_script_and_the_path_complete_xla(host):
    environment(host, venvs.tensorflow("2.13.1", "9.3.0.75"))
    script = "export XLA_FLAGS=--xla_gpu_cuda_data_dir=$CONDA_PREFIX/lib/\n"
    host.write({"etc/conda/activate.d/env_vars.sh": script, "lib/nvvm/libdevice/libdevice.10.bc": ""}, VENV)
    assert host.problem(INCOMPLETE).message.endswith("it finds no ptxas")
    host.write({"bin/ptxas": ""}, VENV)
    assert host.problems() == []


@pytest.mark.parametrize(
    "setting",
    [
        {f"{VENV}/conda-meta/state": '{"env_vars": {"XLA_FLAGS": "--xla_gpu_cuda_data_dir=/data/xla"}}'},
        {"/root/.bashrc": 'export XLA_FLAGS=--xla_gpu_cuda_data_dir=/data/xla"${XLA_FLAGS:+ $XLA_FLAGS}"\n'},
    ],
)
def test_the_flag_is_seen_where_people_set_it(host, setting):
    environment(host, venvs.tensorflow("2.18.0", "9.3.0.75"))
    host.write(FOR_XLA, "/data/xla")
    host.problem(INCOMPLETE)
    host.write(setting)
    assert host.problems() == []


def test_nothing_compiles_on_a_host_with_no_gpu(host):
    frameworks = venvs.tensorflow("2.18.0", "9.3.0.75"), distribution("triton", "3.1.0", {})
    host.write(venv(*frameworks, cuda_wheels(), cudnn_wheel("9.3.0.75")), VENV)
    assert host.problems() == []


@pytest.mark.parametrize(("manager", "package"), [("apt-get", "python3.11-dev"), ("dnf", "python3.11-devel")])
def test_triton_in_a_venv_of_a_python_with_no_headers(host, manager, package):
    with_torch(host, distribution("triton", "3.1.0", {}))
    machines.remove(host, "/usr/bin/apt-get")
    host.write({**GCC, f"/usr/bin/{manager}": "", "/usr/include/python3.10/Python.h": ""})
    finding = host.problem(INCOMPLETE, "warning")
    assert finding.message.endswith("it finds no Python.h")
    assert finding.fix == f"sudo {manager} install {package}"
    host.write(venv(distribution("sglang", "0.5.8", {})), VENV)
    host.problem(INCOMPLETE, "error")
    host.write(PYTHON_H)
    assert host.problems() == []


def test_the_headers_are_those_of_the_venvs_own_python(host):
    with_torch(host, distribution("triton", "3.1.0", {}))
    host.write({**GCC, **PYTHON_H, "/opt/py/bin/python3.11": host.path(f"{VENV}/bin/python")})
    host.write({"pyvenv.cfg": "home = /opt/py/bin\n", "bin/python": Link("/opt/py/bin/python3.11")}, VENV)
    assert host.problem(INCOMPLETE, "warning").fix is None
    host.write({"/opt/py/include/python3.11/Python.h": ""})
    assert host.problems() == []


def test_a_compiler_matters_once_the_environment_is_named(host):
    with_torch(host, distribution("triton", "3.1.0", {}))
    metadata = host.path(f"{VENV}/{SITE}/torch-2.5.1.dist-info/METADATA")
    metadata.write_text(metadata.read_text() + 'Requires-Dist: triton (==3.1.0) ; platform_system == "Linux"\n')
    assert host.problems() == []
    assert host.problem(INCOMPLETE, "warning", env={}).fix == "sudo apt-get install gcc libc6-dev python3.11-dev"
    host.write({**PYTHON_H, "/usr/bin/gcc-12": "", "/usr/bin/gcc": Link("gcc-12")})
    assert after(host, host.problem(INCOMPLETE, "warning", env={"CC": "gcc-9"}).fix, CC="gcc-9") == []


def test_an_older_triton_links_with_plain_libcuda(host):
    with_torch(host, distribution("triton", "3.1.0", {"triton/backends/nvidia/driver.py": "libraries = ['cuda']\n"}))
    host.write({**GCC, **PYTHON_H})
    link = host.problem(INCOMPLETE, "warning").fix.removeprefix("sudo ln -s libcuda.so.1 ")
    host.write({link: Link("libcuda.so.1")})
    assert host.problems() == []


def nvcc(version):
    return f"\0Cuda compilation tools, release {version}, V{version}.1\0"


@pytest.mark.parametrize(
    ("toolkit", "path"), [(TOOLKIT, "/usr/bin"), (f"{TOOLKIT}-12.4", "/usr/bin"), ("/apps/12", "/usr/bin:/apps/12/bin")]
)
def test_the_distributions_nvcc_hides_the_right_one(host, toolkit, path):
    with_torch(host)
    host.write({"/usr/bin/nvcc": "#!/bin/sh\n", "/usr/lib/nvidia-cuda-toolkit/bin/nvcc": nvcc("10.1")})
    assert host.problems() == []
    host.write({"bin/nvcc": nvcc("12.4"), **MATH_HEADERS}, toolkit)
    finding = host.problem("nvcc-mismatch", "warning", env={"PATH": path})
    assert finding.evidence == ["picks  /usr (by PATH)", f"hidden {toolkit} (12.4)"]
    assert after(host, finding.fix, PATH=path) == []


def test_another_default_toolkit_is_no_fault_while_nothing_compiles(host):
    with_torch(host)
    host.toolkit("11.8")
    host.write({"bin/nvcc": nvcc("12.4"), **MATH_HEADERS}, f"{TOOLKIT}-12.4")
    assert host.problems(env={"PATH": f"{TOOLKIT}/bin"}) == []
    host.write(venv(DEEPSPEED), VENV)
    assert after(host, host.problem("nvcc-mismatch").fix) == []


def test_nvcc_falls_through_to_the_headers_of_another_cuda(host):
    with_torch(host, DEEPSPEED)
    host.toolkit("12.4")
    host.write({"/usr/include/cuda_runtime_api.h": "#define CUDART_VERSION  11050\n"})
    assert "nvcc 12.4 and the headers of CUDA 11.5" in host.problem("header-mismatch").message
    host.write({"include/cuda_runtime_api.h": "#define CUDART_VERSION  12010\n"}, TOOLKIT)
    assert host.problems() == []


def test_the_wheels_of_nvcc_13_are_newer_than_the_headers(host):
    environment(host, torch("2.9.0", "9.3.0.75", cuda="13.0"))
    home = f"{VENV}/{SITE}/nvidia/cu13"
    host.write({"bin/nvcc": nvcc("13.4"), "include/cuda.h": "#define CUDA_VERSION 13000\n"}, home)
    assert "'nvidia-nvvm==13.0.*'" in host.problem("header-mismatch", "warning", env={"CUDA_HOME": home}).fix
    host.write({"bin/nvcc": nvcc("13.0")}, home)
    assert host.problems(env={"CUDA_HOME": home}) == []


def test_a_gcc_that_is_too_new_for_nvcc(host):
    with_torch(host, DEEPSPEED)
    host.toolkit("12.1")
    host.write({"/usr/bin/gcc-14": "", "/usr/bin/gcc": Link("gcc-14")})
    assert "takes GCC up to 12, and this host has 14" in host.problem("nvcc-mismatch", "warning").message
    host.write({"/usr/bin/g++-12": ""})
    assert host.problems(env={"CC": "gcc-12", "CXX": "/usr/bin/g++-12"}) == []
