"""How frameworks are read and how they load, on hosts built from files."""

import re
import shlex
import struct

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.embedded import architectures_in
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.compatibility import runs_on
from lab import doubles, venvs
from lab.cache import run
from lab.doubles import Link, needing, shared_object
from lab.venvs import SITE, VENV, cuda_wheels, cudnn, cudnn_wheel, distribution, venv, with_gpu_code

PIP = f"{VENV}/bin/pip"
CU124 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CU128 = "sm_70 sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
BUILD_INFO = "tensorflow/python/platform/build_info.py"


def framework_of(host):
    return host.facts()["environments"][0]["frameworks"][0]


def install(host, *packages):
    """In place of all that the environment had."""
    run("rm", "-rf", host.path(VENV))
    host.write(venv(*packages), VENV)


def torch(version, cuda, architectures, cudnn_version="9.10.2.21"):
    listing = shared_object("libtorch_python.so", f'const char *flags = "{architectures}", *other = "sm_90";')
    files = {**venvs.torch(version, cudnn_version, cuda), "torch/lib/libtorch_python.so": listing}
    return {**files, **cuda_wheels(), **cudnn_wheel(cudnn_version)}


def test_a_gpu_older_than_torchs_code_gets_the_same_release_for_an_earlier_cuda(host):
    host.gpu(driver="570.124.06", capability="6.0")
    install(host, torch("2.8.0", "12.8", CU128), distribution("torchvision", "0.23.0", {}))
    finding = host.problem("gpu-unsupported")
    assert f"has    code for {CU128}" in finding.evidence
    words = shlex.split(finding.fix)
    assert words[-2:] == ["torch==2.8.0+cu126", "torchvision==0.23.0+cu126"]
    assert words[words.index("--index-url") + 1].endswith("/whl/cu126")
    install(host, torch("2.8.0", "12.6", CU124))
    assert host.problems() == []


@pytest.mark.parametrize(("driver", "release"), [("570.124.06", "2.10"), ("580.95.05", "2.14")])
def test_a_gpu_newer_than_torchs_code_gets_a_release_that_the_driver_runs(host, driver, release):
    host.gpu(driver=driver, capability="12.0")
    install(host, torch("2.6.0", "12.4", CU124, "9.1.0.70"))
    assert host.problem("gpu-unsupported").fix.endswith(f"{PIP} install 'torch=={release}.*'")
    install(host, torch("2.10.0", "12.8", CU128))
    assert host.problems() == []


def test_a_swap_of_cuda_majors_first_removes_the_wheels_that_share_their_files(host):
    host.gpu(driver="580.95.05", capability="12.0")
    install(host, torch("2.6.0", "12.4", CU124, "9.1.0.70"))
    assert host.problem("gpu-unsupported").fix.startswith(f"{PIP} uninstall --yes nvidia-cudnn-cu12 && ")


def test_ptx_serves_a_gpu_that_its_cuda_knows_and_is_a_warning_on_a_later_one(host):
    install(host, torch("2.5.1", "12.4", "sm_70 sm_80 compute_80"))
    host.gpu(capability="9.0")
    assert host.problems() == []
    host.gpu(driver="570.124.06", capability="12.0")
    assert "only by its PTX" in host.problem("gpu-unsupported", "warning").evidence[1]


def test_an_old_driver_and_an_old_gpu_get_one_fix(host):
    host.gpu(driver="535.104.05", capability="6.0")
    install(host, torch("2.14.1", "13.0", "sm_75 sm_80"))
    findings = host.problems()
    assert {it.id for it in findings} >= {"driver-too-old", "gpu-unsupported"}
    assert all("torch==2.14.1+cu126" in it.fix for it in findings if it.id in ("driver-too-old", "gpu-unsupported"))


def test_a_cudnn_from_before_the_gpu(host):
    host.gpu(driver="570.124.06", capability="12.0")
    host.system_wide(cudnn("9.3.0.75"))
    assert "cudnn>=9.7,<10" in host.problem("gpu-unsupported", "warning").fix


@pytest.mark.parametrize(
    ("name", "runs", "fails"),
    [
        ("sm_80", "8.0 8.9", "7.5 9.0"),
        ("sm_86", "8.6 8.9", "8.0"),
        ("sm_90a", "9.0", "10.0"),
        ("sm_120a", "12.0", "12.1"),
        ("sm_100f", "10.0 10.3", "12.0"),
        ("compute_86", "8.6 9.0 12.0", "8.0"),
        ("compute_90a", "9.0", "12.0"),
    ],
)
def test_which_gpus_an_architecture_serves(name, runs, fails):
    assert [gpu for gpu in f"{runs} {fails}".split() if runs_on([name], gpu)] == runs.split()


def test_the_architectures_of_most_fat_binaries_count(tmp_path):
    usual = [(1, 90, 0), (2, 90, 1 << 20), (2, 75, 0), (2, 120, 1 << 24)]
    content = with_gpu_code("lib.so", [(2, 100, 1 << 20)], usual, usual)
    (tmp_path / "lib.so").write_bytes(content)
    assert architectures_in(str(tmp_path / "lib.so")) == ["sm_75", "sm_90a", "sm_120", "compute_90"]
    # Entries that claim no size would never end.
    (tmp_path / "lib.so").write_bytes(content.replace(struct.pack("<H2xI", 2, 64), struct.pack("<H2xI", 2, 0)))
    assert architectures_in(str(tmp_path / "lib.so")) == ["sm_90a", "compute_90"]


def test_a_cpu_torch_beside_condas_toolkit(host):
    records = {f"conda-meta/{name}.json": "{}" for name in ("cudatoolkit-11.8.0-h4b_0", "pytorch-2.5.1-py3.11_cpu_0")}
    files = {**venv(venvs.torch("2.5.1", "9.1.0.70", cuda=None)), "conda-meta/history": "", **records}
    del files["pyvenv.cfg"]
    host.write(files, VENV)
    assert host.problems(env={}) == []
    host.gpu()
    finding = host.problem("cpu-build", "warning", env={})
    assert "beside cudatoolkit" in finding.evidence
    assert shlex.split(finding.fix)[-2:] == ["pytorch=*=*cuda*", "cuda-version=12.4"]
    host.write(venv(torch("2.5.1", "12.4", CU124)), VENV)
    host.path(f"{VENV}/pyvenv.cfg").unlink()
    assert host.problems(env={}) == []


@pytest.mark.parametrize(
    ("package", "fix"),
    [
        (lambda: venvs.torch("2.5.1", "9.1.0.70", cuda=None), "torch==2.5.1+cu124"),
        (lambda: distribution("tensorflow-cpu", "2.21.0", {BUILD_INFO: "('is_cuda_build', False)"}), "[and-cuda]"),
        (lambda: distribution("jaxlib", "0.10.2", {}), "jax[cuda12]"),
        (lambda: distribution("onnxruntime", "1.32.0", {}), "onnxruntime-gpu[cuda,cudnn]==1.23.*"),
    ],
)
def test_a_cpu_build_is_a_warning_only_where_the_gpu_is_meant(host, package, fix):
    host.gpu()
    install(host, package())
    assert [(it.id, it.severity) for it in host.findings()] == [("cpu-build", "info")]
    assert fix in host.problem("cpu-build", "warning", env={}).fix


def test_a_build_for_another_makers_gpus_is_left_alone(host):
    host.gpu()
    install(host, distribution("torch", "2.8.0", {"torch/version.py": "cuda = None\nhip: Optional[str] = '6.4'\n"}))
    assert host.findings(env={}) == []


def tensorflow(version, build_info, **macros):
    config = "".join(f'#define TF_{name}_VERSION "{value}"\n' for name, value in macros.items())
    name = "libtensorflow_framework.so.2"
    files = {BUILD_INFO: build_info, f"tensorflow/{name}": shared_object(name)}
    return distribution(
        "tensorflow", version, {**files, "tensorflow/include/third_party/gpus/cuda/cuda_config.h": config}
    )


def test_tensorflow_is_read_from_its_header_and_its_cudnn_from_the_table(host):
    host.gpu()
    install(host, tensorflow("2.22.1", "[('is_cuda_build', True)]", CUDA="12.5.1", CUDNN="9"))
    assert framework_of(host)["built_with"] == {"cuda": "12.5", "cudnn": "9.10"}
    assert any(it.id == "library-missing" and "libcudnn.so.9" in it.message for it in host.problems())


def test_the_table_does_not_overrule_a_builds_own_cudnn_major(host):
    install(host, tensorflow("2.17.0", "", CUDA="12.3", CUDNN="9"))
    assert framework_of(host)["built_with"]["cudnn"] == "9"


def test_tensorflow_names_its_own_sonames(host):
    install(host, tensorflow("2.4.4", "", CUDA="11.0", CUDNN="8", CUSOLVER="10", CUBLAS="11"))
    loads = framework_of(host)["loads"]
    assert {"libcusolver.so.10", "libcublasLt.so.11"} <= loads.keys()
    assert "libcusolver.so.11" not in loads


def test_a_jax_that_does_not_name_its_cudnn_gets_it_from_the_table(host):
    install(host, distribution("jax-cuda12-plugin", "0.4.23", {"jax_cuda12_plugin/_versions.so": shared_object("v")}))
    assert "libcudnn.so.8" in framework_of(host)["loads"]


@pytest.mark.parametrize(
    ("package", "unknown"),
    [
        (lambda: tensorflow("2.30.0", "[('is_cuda_build', True)]"), "which CUDA"),
        (lambda: tensorflow("2.30.0", "", CUDA="15.0"), "which cuDNN it needs and what it loads"),
        (lambda: distribution("torch", "2.30.0", {"torch/version.py": "cuda = '13.0'"}), "what it loads"),
        (lambda: distribution("torch", "2.5.1", {"torch/lib/libtorch_cuda.so": b"cut"}), "which CUDA"),
        (lambda: distribution("onnxruntime-gpu", "1.40.0", {}), "which CUDA"),
    ],
)
def test_a_gpu_build_that_cannot_be_read_is_not_taken_for_a_cpu_build(host, package, unknown):
    host.gpu(driver="580.95.05")
    install(host, package())
    findings = {it.id: it for it in host.problems(env={})}
    assert "cpu-build" not in findings
    assert unknown in findings["not-inspected"].message


def onnxruntime(loader):
    name = "libonnxruntime_providers_cuda.so"
    files = {f"onnxruntime/capi/{name}": needing(name, ["libcublas.so.12"]), "onnxruntime/__init__.py": loader}
    return distribution("onnxruntime-gpu", "1.32.0", files, ['nvidia-cudnn-cu12~=9.0; extra == "cudnn"'])


def test_onnx_runtime_opens_cudnn_and_cufft_late(host):
    host.gpu()
    host.system_wide({"lib/libcublas.so.12": shared_object("libcublas.so.12")})
    install(host, onnxruntime(""))
    assert "needs libcudnn.so.9 and libcufft.so.11" in host.problem("library-missing").message


def test_onnx_runtime_finds_the_wheels_for_those_who_preload_them(host):
    install(host, onnxruntime(""), cuda_wheels(), cudnn_wheel("9.1.0.70"))
    host.problem("library-unreachable")
    install(host, onnxruntime("def preload_dlls(): ..."), cuda_wheels(), cudnn_wheel("9.1.0.70"))
    finding = host.problem("library-unreachable", "warning")
    assert finding.message.startswith("unless onnxruntime.preload_dlls() is called first, ONNX Runtime 1.32.0")
    assert host.is_cured_by(finding)


def test_cudnn_opens_its_graph_part_first_and_so_through_its_rpath(host):
    beside = "-Wl,--enable-new-dtags,-rpath,$ORIGIN"
    names = 'const char a[] = "libcudnn_ops.so", b[] = "libcudnn_graph.so";'
    files = {
        **doubles.as_in_a_wheel(cudnn("9.24.0.43")),
        "lib/libcudnn.so.9": shared_object("libcudnn.so.9", names, beside.replace("enable", "disable")),
        "lib/libcudnn_ops.so.9": needing("libcudnn_ops.so.9", ["libcudnn_graph.so.9"], "", beside),
    }
    wheel = venvs.wheel("cudnn-cu12", "9.24.0.43", "cudnn", files)
    install(host, venvs.torch("2.14.1", "9.24.0.43"), cuda_wheels(), wheel)
    host.write(cudnn("9.10.2.21"), "/apps/cudnn")
    assert host.problems(env={"LD_LIBRARY_PATH": "/apps/cudnn/lib"}) == []


def torch_with_cudnn_inside(version, cudnn_version):
    files = doubles.as_in_a_wheel(cudnn(cudnn_version, mentions=["cnn_infer"]))
    files["lib/libcudnn_cnn_infer.so.8"] = shared_object("libcudnn_cnn_infer.so.8", "", "-Wl,-rpath,$ORIGIN")
    files["lib/libnvrtc-672ee683.so.11.2"] = shared_object("libnvrtc-672ee683.so.11.2")
    inside = {f"torch/{name}": content for name, content in files.items()}
    return {**venvs.torch(version, cudnn_version), **inside, **cuda_wheels()}


def link(host, fix):
    ((target, name),) = re.findall(r"ln -s (\S+) (\S+)", fix)
    host.write({name: Link(target)})


def test_cudnn_opens_nvrtc_by_its_plain_name(host):
    host.gpu()
    install(host, torch_with_cudnn_inside("2.0.0", "8.7.0.84"))
    finding = host.problem("library-unreachable")
    folder = f"{VENV}/{SITE}/torch/lib"
    assert "cuDNN opens libnvrtc.so," in finding.message
    assert finding.fix == f"ln -s {folder}/libnvrtc-672ee683.so.11.2 {folder}/libnvrtc.so"
    link(host, finding.fix)
    assert host.problems() == []


@pytest.mark.parametrize(("version", "cudnn_version"), [("2.0.1", "8.7.0.84"), ("2.0.0", "8.8.1.3")])
def test_later_releases_do_without_the_plain_name(host, version, cudnn_version):
    host.gpu()
    install(host, torch_with_cudnn_inside(version, cudnn_version))
    assert host.problems() == []


def test_the_systems_cudnn_opens_the_driver_by_its_plain_name(host):
    host.gpu()
    host.system_wide({**cudnn("8.6.0.163", ["cnn_infer"]), "lib/libcuda.so.1": shared_object("libcuda.so.1")})
    link(host, host.problem("library-unreachable").fix)
    host.ldconfig("/usr/local/lib")
    assert host.problems() == []
