"""Packages with native code that do not fit their framework, built from files. Each has a healthy twin."""

import json
import shlex
import shutil

import pytest

from lab import doubles, installer, venvs
from lab.cases import TOOLKIT
from lab.doubles import compile_c, needing, shared_object
from lab.venvs import SITE, VENV, cuda_wheels, cudnn_wheel, distribution, venv

OLD_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationESs"
NEW_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"


def with_torch(host, *packages, version="2.6.0", cuda="12.4", abi=OLD_ABI):
    c10 = {"torch/lib/libc10.so": shared_object("libc10.so", f"int {abi};")}
    c10["torch/_C.cpython-311-x86_64-linux-gnu.so"] = needing("_C.so", ["libc10.so"], "", "-Wl,-rpath,$ORIGIN/lib")
    torch = venvs.torch(version, "9.1.0.70", cuda)
    host.write(venv(torch, c10, cuda_wheels(), cudnn_wheel("9.1.0.70"), *packages), VENV)


def op(symbol=OLD_ABI, needed=("libc10.so", "libcudart.so.12")):
    return needing("op.so", needed, f"extern int {symbol}; int *used = &{symbol};")


def evidence(finding):
    return "\n".join(finding.evidence)


def test_flash_attn_built_for_the_other_cpp_abi(host):
    def flash_attn(symbol):
        return distribution("flash-attn", "2.8.0", {"flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so": op(symbol)})

    with_torch(host, flash_attn(NEW_ABI))
    finding = host.problem("extension-mismatch")
    assert finding.message == f"flash-attn 2.8.0 in {VENV} was built for another C++ ABI than torch 2.6.0"
    assert f"undefined symbol: {NEW_ABI}" in evidence(finding)
    assert "its build for torch 2.6, CUDA 12 and the old C++ ABI (cxx11abiFALSE)" in evidence(finding)
    assert {"FLASH_ATTENTION_FORCE_BUILD=TRUE", "--no-build-isolation", "--no-deps"} < set(shlex.split(finding.fix))
    installer.paste(host, [finding.fix], flash_attn(OLD_ABI))
    assert host.problems() == []


def test_no_abi_is_named_where_torch_seems_to_have_both(host):
    """So does the stand-in that `gpufleet check` writes for libc10."""
    kernels = distribution("kernels", "1.0", {"kernels.cpython-311-x86_64-linux-gnu.so": op("_ZN3c104goneEv")})
    with_torch(host, kernels, abi=f"{OLD_ABI}, {NEW_ABI}")
    said = evidence(host.problem("extension-mismatch"))
    assert ("its build for torch 2.6 and CUDA 12" in said, "ABI" in said) == (True, False)


def test_vllm_built_for_another_cuda_gets_its_own_build_and_no_second_cuda(host):
    def vllm(version, cuda):
        files = {"vllm/_C.abi3.so": op(needed=["libc10.so", "libcuda.so.1", f"libcudart.so.{cuda}"])}
        return distribution("vllm", version, {**files, "vllm/spinloop.abi3.so": op(needed=["libc10.so"])})

    with_torch(host, vllm("0.23.0", 13), cuda="12.6")
    host.toolkit("12.6.0")
    finding = host.problem("extension-mismatch")
    assert finding.message == f"vllm 0.23.0 in {VENV} was built for CUDA 13, and torch 2.6.0 for CUDA 12.6"
    assert finding.fix.endswith("/0.23.0/cu129 vllm==0.23.0")
    host.system_wide({"lib/libcudart.so.13": shared_object("libcudart.so.13")})
    host.problem("extension-mismatch", "warning")
    installer.paste(host, [finding.fix], vllm("0.23.0+cu129", 12))
    assert host.problems() == []


def torchvision(version, requirement):
    return distribution("torchvision", version, {"torchvision/_C.so": op()}, [requirement])


def test_torchvision_for_another_torch_is_known_by_its_requirement_alone(host):
    with_torch(host, torchvision("0.20.1", "torch (==2.5.1)"), version="2.4.0")
    finding = host.problem("extension-mismatch")
    assert finding.message == f"torchvision 0.20.1 in {VENV} is for torch==2.5.1, but torch 2.4.0 is installed"
    installer.paste(host, [finding.fix], *(torchvision(f"0.{n + 15}.0", f"torch==2.{n}.0") for n in (3, 4, 5)))
    assert host.problems() == []


@pytest.mark.parametrize(
    ("installed", "requirement"),
    [
        ("2.5.1+cu124", "torch==2.5.1+cu121"),
        ("2.5.1.post108", "torch==2.5.1"),
        ("2.6.0a0+df5bbc0", "torch>=2.6"),
        ("2.5.1", 'torch==2.2.2; sys_platform == "darwin"'),
        ("2.5.1", 'torch==2.2.2; python_version < "3.9"'),
        ("2.5.1", 'torch==2.2.2; extra == "test"'),
        ("2.5.1", "torch>=1.7.*; no marker at all"),
    ],
)
def test_requirements_that_are_met_or_do_not_apply(host, installed, requirement):
    with_torch(host, torchvision("0.20.1", requirement), version=installed)
    assert host.problems() == []


def test_pure_python_is_warned_of_an_earlier_torch_and_not_of_a_later_one(host):
    with_torch(host, distribution("old", "1", {}, ["torch<2"]), distribution("new", "1", {}, ["torch>=2.9"]))
    assert host.problem("extension-mismatch", "warning").message.startswith("new 1 in")


def test_jax_that_is_later_than_its_jaxlib(host):
    jaxlib = distribution("jaxlib", "0.4.38", {})
    host.write(venv(venvs.jax("0.4.38", "9.1"), jaxlib, cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    assert host.problems() == []
    host.write(venv(distribution("jax", "0.6.0", {}, ["jaxlib<=0.6.0,>=0.6.0"])), VENV)
    assert host.problem("extension-mismatch", "warning").message.startswith("jax 0.6.0 in")


def bitsandbytes(version, *cudas):
    files = {f"bitsandbytes/libbitsandbytes_cuda{it}.so": needing("b.so", [f"libcudart.so.{it // 10}"]) for it in cudas}
    files["bitsandbytes/libbitsandbytes_cpu.so"] = needing("b.so", ["libc.so.6"])
    files["bitsandbytes/libbitsandbytes_rocm64.so"] = needing("b.so", ["libamdhip64.so.6"])
    return distribution("bitsandbytes", version, files, ["torch<3,>=2.2"])


def test_bitsandbytes_has_no_file_for_torchs_cuda(host):
    with_torch(host, bitsandbytes("0.46.0", 118, 126, 128), cuda="12.9")
    finding = host.problem("extension-mismatch")
    assert "bitsandbytes 0.46.0" in finding.message
    assert "has no library for CUDA 12.9" in finding.message
    installer.paste(host, [finding.fix], bitsandbytes("0.46.1", 118, 128, 129, 130))
    assert host.problems() == []


def test_a_later_bitsandbytes_takes_the_nearest_minor(host):
    with_torch(host, bitsandbytes("0.50.0", 118, 128, 130), cuda="12.9")
    assert host.problems() == []


def test_two_builds_of_cupy_leave_the_one_for_the_hosts_cuda(host):
    def cupy(cuda):
        content = needing("cublas.so", [f"libcublas.so.{cuda}"]) + bytes(cuda)
        files = {"cupy_backends/cuda/libs/cublas.cpython-311-x86_64-linux-gnu.so": content}
        return distribution(f"cupy-cuda{cuda}x", "13.6.0", files)

    host.toolkit("13.0.0")
    host.system_wide(doubles.math_library("cublas", "13.0.0.19"), TOOLKIT)
    host.write(venv(cupy(13), cupy(12)), VENV)
    finding = host.problem("wheel-clobbered")
    assert "cupy-cuda12x 13.6.0 and cupy-cuda13x 13.6.0" in finding.message
    assert finding.fix.endswith("--force-reinstall cupy-cuda13x==13.6.0")
    installer.paste(host, [finding.fix], cupy(13))
    assert host.problems() == []


def test_packages_that_have_nothing_to_do_with_gpus_may_share_files(host):
    names = ("opencv-python", "opencv-python-headless")
    with_torch(host, *(distribution(it, "4.9", {"cv2/cv2.abi3.so": shared_object(it)}) for it in names))
    assert host.problems() == []


def conda(host, *packages):
    """As in conda, the interpreter's own RPATH leads to the environment's libraries."""
    python = compile_c("int main(void) { return 0; }", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
    host.write({**venv(*packages), "bin/python": python, "bin/python3": python, "conda-meta/history": ""}, VENV)
    host.path(f"{VENV}/pyvenv.cfg").unlink()


def conda_package(host, name, version, files):
    record = json.dumps({"files": list(files), "channel": "nvidia"})
    host.write({**files, f"conda-meta/{name}-{version}-0.json": record}, VENV)


def test_conda_took_a_cusparse_for_another_cuda(host):
    name = "libcusparse.so.11"
    right, old = (venvs.versioned(name, name, symbol) for symbol in ("cusparseSpSM_analysis", "cusparseCreate"))
    files = {"torch/version.py": "cuda = '11.7'\n"}
    files["torch/lib/libtorch_cuda.so"] = venvs.using("libtorch_cuda.so", "cusparseSpSM_analysis", right)
    conda(host, distribution("torch", "1.13.0", files))
    conda_package(host, "libcusparse", "12.0.0.76", {"lib/libcusparse.so.12": shared_object("libcusparse.so.12")})
    without_toolkit = host.problem("library-missing")
    host.toolkit("11.1.0")
    host.system_wide(doubles.chain("libcusparse", "11.3.1.68", old), TOOLKIT)
    for finding in (without_toolkit, host.problem("symbol-missing")):
        assert "conda installed libcusparse 12.0.0.76" in finding.message
        assert finding.fix == f"conda install --prefix {VENV} --channel nvidia libcusparse=11"
    for gone in ("lib/libcusparse.so.12", "conda-meta/libcusparse-12.0.0.76-0.json"):
        host.path(f"{VENV}/{gone}").unlink()
    conda_package(host, "libcusparse", "11.7.4.91", {f"lib/{name}": right})
    assert host.problems() == []


def test_condas_old_libstdcxx_comes_before_the_systems(host):
    name = "libstdc++.so.6"
    new, old = (venvs.versioned(name, f"GLIBCXX_3.4.{minor}", "stream") for minor in (32, 29))
    host.system_wide({f"lib/{name}": new, "lib/libcudart.so.12": shared_object("libcudart.so.12")})
    module = venvs.using("_C.so", "stream", new, "-Wl,--no-as-needed", host.path("/usr/local/lib/libcudart.so.12"))
    conda(host, distribution("kernels", "1.0", {"kernels/_C.so": module}))
    assert host.problems() == []
    host.write({f"lib/{name}": old}, VENV)
    finding = host.problem("extension-mismatch")
    assert finding.message.endswith(f"needs GLIBCXX_3.4.32, which {VENV}/lib/{name} lacks")
    assert finding.fix.startswith(f"conda install --prefix {VENV}")


def test_pip_over_conda(host):
    conda(host, venvs.torch("2.5.1", "9.1.0.70"), cuda_wheels(), cudnn_wheel("9.1.0.70"))
    host.write({f"{SITE}/torch-2.5.1.dist-info/INSTALLER": "pip\n"}, VENV)
    conda_package(host, "torchmetrics", "1.4.0", {f"{SITE}/torchmetrics/__init__.py": ""})
    assert host.problems() == []
    conda_package(host, "pytorch", "2.1.0", {f"{SITE}/torch/lib/libshm.so": ""})
    finding = host.problem("wheel-clobbered", "warning")
    assert finding.message == f"pip's torch 2.5.1 in {VENV} was written over conda's pytorch 2.1.0"
    assert finding.fix.startswith(f"conda remove --force --prefix {VENV} pytorch && ")


def test_onnx_runtime_does_not_search_tensorrts_wheel(host):
    provider = {"onnxruntime/capi/libonnxruntime_providers_tensorrt.so": needing("trt.so", ["libnvinfer.so.10"])}
    provider["onnxruntime/capi/libonnxruntime_providers_cuda.so"] = needing(
        "cuda.so", ["libcublas.so.12", "libcudnn.so.9"]
    )
    provider["onnxruntime/capi/libonnxruntime_providers_shared.so"] = shared_object("shared.so")
    host.write(venv(distribution("onnxruntime-gpu", "1.20.0", provider)), VENV)
    host.system_wide({"lib/libcublas.so.12": shared_object("libcublas.so.12"), **venvs.cudnn("9.3.0.75")})
    assert host.problems() == []
    files = {"tensorrt_libs/libnvinfer.so.10": shared_object("libnvinfer.so.10")}
    host.write(venv(distribution("tensorrt-cu12-libs", "10.4.0", files)), VENV)
    host.write(venv(distribution("tensorrt", "10.4.0", {}, ["tensorrt-cu12-libs"])), VENV)
    finding = host.problem("library-unreachable")
    assert finding.message.endswith(f"which is in {VENV}/{SITE}/tensorrt_libs")
    assert host.is_cured_by(finding)


def test_optional_objects_raise_no_alarm(host):
    files = {
        "_C.so": op(),
        "_C.cpython-39-x86_64-linux-gnu.so": op(NEW_ABI),
        "_rocm_C.so": op(needed=["libc10.so", "libamdhip64.so.6"]),
        "_next.so": op(needed=["libc10.so", "libcudart.so.13"]),
        "cu12/_gemm.so": op(),
        "cu13/_gemm.so": op(needed=["libc10.so", "libcudart.so.13"]),
        "plugins/libtrt.so": op(needed=["libc10.so", "libnvinfer.so.10"]),
        "libaddon_torch28.so": op(NEW_ABI),
        "libaddon_torch29.so": op(NEW_ABI),
        "libscript.so": "INPUT(libc.so.6)",
    }
    with_torch(host, distribution("ops", "1.0", {f"ops/{name}": content for name, content in files.items()}))
    assert host.problems() == []


def test_a_module_that_was_cut_short(host):
    with_torch(host, distribution("ops", "1.0", {"ops/_C.so": op()}, ["torch"]))
    host.write({f"{SITE}/ops/_C.so": op()[:5000]}, VENV)
    finding = host.problem("extension-mismatch")
    assert finding.fix.endswith("--force-reinstall ops==1.0")


def test_an_extension_for_cuda_beside_a_torch_for_the_cpu(host):
    with_torch(host, distribution("ops", "1.0", {"ops/_C.so": op(needed=["libc10.so", "libc10_cuda.so"])}), cuda=None)
    assert "was built for CUDA, and torch 2.6.0 for the CPU" in host.problem("extension-mismatch").message


def test_an_editable_install_is_built_again_in_place(host):
    origin = json.dumps({"url": "file:///srv/my%20ops", "dir_info": {"editable": True}})
    with_torch(host, distribution("ops", "0.1", {}), {"ops-0.1.dist-info/direct_url.json": origin})
    host.write({"/srv/my ops/ops/_C.so": op(NEW_ABI)})
    assert host.problem("extension-mismatch").fix.endswith("--editable '/srv/my ops'")
    host.write({"/srv/my ops/ops/_C.so": op()})
    assert host.problems() == []


def test_a_stale_op_in_torchs_cache(host):
    folder = "/root/.cache/torch_extensions/py311_cu124/fused_adam"
    with_torch(host)
    host.write({"fused_adam.so": op(NEW_ABI), "build.ninja": f"-isystem /other/{SITE}/torch/include"}, folder)
    assert host.problems() == []
    host.write({"build.ninja": f"-isystem {VENV}/{SITE}/torch/include"}, folder)
    assert host.problem("extension-mismatch", "warning").fix == f"rm -r {folder}"
    shutil.rmtree(host.path(folder))
    assert host.problems() == []


def test_a_package_with_no_framework_is_found_by_what_it_links(host):
    def llama(requires=()):
        files = {"llama_cpp/lib/libllama.so": needing("libllama.so", ["libggml-cuda.so"])}
        files["llama_cpp/lib/libggml-cuda.so"] = needing("libggml-cuda.so", ["libcudart.so.12"])
        return distribution("llama-cpp-python", "0.3.4", files, requires)

    host.write(venv(llama()), VENV)
    host.toolkit("13.0.0")
    assert "was built for CUDA 12, and this host has CUDA 13" in host.problem("extension-mismatch").message
    host.write(venv(cuda_wheels()), VENV)
    assert host.is_cured_by(host.problem("library-unreachable"))
    # One that requires the wheel is trusted to open it.
    host.write(venv(llama(["nvidia-cuda-runtime-cu12"])), VENV)
    assert host.problems() == []


def test_the_facts_have_what_choosing_fixes_needs(host):
    with_torch(host, torchvision("0.21.0", "torch==2.6.0"))
    (environment,) = host.facts()["environments"]
    pins = {(it["package"], it["requires"] + it["specifier"], it["installed"]) for it in environment["pins"]}
    assert pins == {("torch", "nvidia-cudnn-cu12==9.1.0.70", "9.1.0.70"), ("torchvision", "torch==2.6.0", "2.6.0")}
    host.write({"lib/python3.11/EXTERNALLY-MANAGED": ""}, VENV)
    assert not host.facts()["environments"][0]["externally_managed"]
    host.path(f"{VENV}/pyvenv.cfg").unlink()
    assert host.facts(env={})["environments"][0]["externally_managed"]
