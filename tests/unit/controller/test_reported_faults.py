"""Faults from public threads, rebuilt from files. Each test names its thread, and ends with the healthy twin.

Where a thread's releases are older than the doubles', it is rebuilt with later ones.
"""

import json

from lab import doubles, installer, machines, venvs
from lab.doubles import compile_c, needing, shared_object
from lab.venvs import SITE, VENV, cuda_wheels, cudnn_wheel, distribution, venv, with_gpu_code

MODULE = "cpython-311-x86_64-linux-gnu.so"


def torch(version="2.4.0", exports="int unused;", **libraries):
    """`libraries` are further ones that its import loads."""
    files = {f"{name}.so": content for name, content in libraries.items()}
    files["libc10.so"] = shared_object("libc10.so", exports)
    module = needing("_C.so", list(files), "", "-Wl,-rpath,$ORIGIN/lib")
    own = {f"torch/_C.{MODULE}": module, **{f"torch/lib/{name}": content for name, content in files.items()}}
    return {**venvs.torch(version, "9.1.0.70"), **own, **cuda_wheels(), **cudnn_wheel("9.1.0.70")}


def as_conda(host, **packages):
    python = compile_c("int main(void) { return 0; }", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
    host.write({"bin/python": python, "bin/python3": python, "conda-meta/history": ""}, VENV)
    host.write({f"conda-meta/{name}-{its}-0.json": json.dumps({"files": []}) for name, its in packages.items()}, VENV)
    machines.remove(host, f"{VENV}/pyvenv.cfg")


def test_a_wheel_for_pytorchs_own_build_beside_conda_forges(host):
    """https://github.com/rusty1s/pytorch_scatter/issues/470"""
    old = "_ZN5torch3jit17parseSchemaOrNameERKSsb"
    new = "_ZN5torch3jit17parseSchemaOrNameERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEb"

    def scatter(symbol):
        def part(device):
            return needing(f"{device}.so", ["libc10.so"], f"extern int {symbol}; int *used = &{symbol};")

        return distribution(
            "torch-scatter", "2.1.2", {f"torch_scatter/_version_{it}.so": part(it) for it in ("cpu", "cuda")}
        )

    host.write(venv(torch(exports=f"int {new};"), scatter(old)), VENV)
    as_conda(host, pytorch="2.4.0")
    finding = host.problem("extension-mismatch")
    assert finding.message.startswith("torch-scatter 2.1.2")
    installer.paste(host, [finding.fix], scatter(new))
    assert host.problems() == []


def test_condas_torch_beside_an_mkl_that_has_dropped_a_symbol(host):
    """https://github.com/pytorch/pytorch/issues/123097"""
    name = "libmkl_intel_thread.so.2"
    earlier = shared_object(name, "int iJIT_NotifyEvent;")
    cpu = venvs.using("libtorch_cpu.so", "iJIT_NotifyEvent", earlier, "-Wl,-rpath,$ORIGIN/../../../..")
    host.write({**venv(torch("2.0.1", libtorch_cpu=cpu)), f"lib/{name}": shared_object(name)}, VENV)
    as_conda(host, pytorch="2.0.1", mkl="2024.1.0")
    finding = host.problem("symbol-missing")
    assert "iJIT_NotifyEvent" in finding.message
    assert finding.fix == f"conda install --prefix {VENV} 'mkl<2024.1'"
    host.write({f"lib/{name}": earlier}, VENV)
    assert host.problems() == []


def test_torch_in_lib64_does_not_reach_a_wheel_in_lib(host):
    """https://github.com/pytorch/pytorch/issues/144433"""
    name = "libcusparseLt.so.0"
    user = needing("libtorch_sparse.so", [name], "", "-Wl,-rpath,$ORIGIN/../../cusparselt/lib")
    files = venv(torch("2.6.0", libtorch_sparse=user))
    host.write(
        {
            path.replace("lib/python", "lib64/python") if f"{SITE}/torch" in path else path: it
            for path, it in files.items()
        },
        VENV,
    )
    host.write(
        venv(distribution("nvidia-cusparselt-cu12", "0.6.2", {f"cusparselt/lib/{name}": shared_object(name)})), VENV
    )
    finding = host.problem("library-unreachable")
    assert name in finding.message
    assert host.is_cured_by(finding)


def ptxas(release):
    return compile_c(
        f'const char *it = "Cuda compilation tools, release {release}, V{release}.61"; int main(void) {{}}'
    )


def test_an_old_ptxas_on_the_path(host):
    """https://github.com/jax-ml/jax/issues/6799"""
    machines.gpu_server(host)
    host.write(venv(venvs.jax("0.4.38", "9.1"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    host.write({"/usr/local/cuda/nvvm/libdevice/libdevice.10.bc": "", "/usr/bin/ptxas": ptxas("8.0")})
    finding = host.problem("jit-incomplete")
    assert "ptxas 8.0" in finding.message
    assert finding.fix.endswith("install --no-deps 'nvidia-cuda-nvcc-cu12==12.*'")
    host.write({"bin/ptxas": ptxas("12.9"), "nvvm/libdevice/libdevice.10.bc": ""}, f"{VENV}/{SITE}/nvidia/cuda_nvcc")
    assert host.problems() == []


def test_deepspeed_with_no_cpp_compiler(host):
    """https://github.com/deepspeedai/DeepSpeed/issues/1649"""
    machines.gpu_server(host, manager="yum")
    host.toolkit("12.4")
    host.write({"/usr/bin/gcc": ""})
    host.write(venv(torch(), distribution("deepspeed", "0.12.3", {})), VENV)
    finding = host.problem("jit-incomplete")
    assert "C++ compiler" in finding.message
    assert finding.fix == "sudo yum install gcc-c++"
    host.write({"/usr/bin/c++": ""})
    assert host.problems() == []


def test_an_extension_that_was_compiled_for_other_gpus(host):
    """https://github.com/thomasbrandon/mish-cuda/issues/10"""

    def mish(*architectures):
        module = with_gpu_code("_C.so", [(2, it, 0) for it in architectures], needed=["libc10.so", "libcudart.so.12"])
        return distribution("mish-cuda", "0.0.3", {f"mish_cuda/_C.{MODULE}": module}, ["torch"])

    host.gpu(capability="5.2")
    host.write(venv(torch(), mish(60, 70, 75)), VENV)
    finding = host.problem("gpu-unsupported", "warning")
    assert finding.message.startswith("mish-cuda 0.0.3")
    assert finding.fix.startswith("env TORCH_CUDA_ARCH_LIST=5.2 ")
    installer.paste(host, [finding.fix], mish(52))
    assert host.problems() == []


def test_onnx_runtime_for_the_cpu_over_the_one_for_the_gpu(host):
    """https://github.com/microsoft/onnxruntime/issues/23833"""
    module = f"onnxruntime/capi/onnxruntime_pybind11_state.{MODULE}"
    provider = needing("p.so", ["libcublas.so.12", "libcudnn.so.9"])
    files = {module: shared_object("gpu.so") + b"more", "onnxruntime/capi/libonnxruntime_providers_cuda.so": provider}
    for_gpu = distribution("onnxruntime-gpu", "1.20.1", files)
    host.gpu("535.183.01", "8.9")
    host.system_wide({**doubles.math_library("cublas", "12.2.5.6"), **venvs.cudnn("9.1.0.70")})
    host.write(venv(for_gpu, distribution("onnxruntime", "1.20.1", {module: shared_object("cpu.so")})), VENV)
    finding = host.problem("wheel-clobbered")
    assert finding.evidence[0].endswith("has the bytes of onnxruntime")
    installer.paste(host, [finding.fix], for_gpu)
    assert host.problems() == []


def test_a_driver_from_a_run_file_after_a_kernel_upgrade(host):
    """https://github.com/NVIDIA/nvidia-docker/issues/365"""
    machines.install_driver(host)
    machines.remove(host, machines.MODULE, "/var/lib/dkms")
    host.write({"/lib/modules/3.13.0-88-generic/kernel/drivers/video/nvidia.ko": ""})
    host.write({f"/lib/modules/{machines.RELEASE}/kernel/drivers/video/nvidia/nvidiafb.ko": ""})
    finding = host.problem("driver-not-working")
    assert "3.13.0-88-generic" in " ".join([finding.message, *finding.evidence])
    machines.gpu_server(host)
    assert host.problems() == []


def test_the_kernels_nova_driver_holds_the_gpu(host):
    """https://github.com/beclab/Olares/pull/3963"""
    machines.install_driver(host)
    host.write({**machines.device(0, machines.T4, "NovaCore"), "/proc/modules": "nova_core 1 0 - Live 0x0\n"})
    host.write({"/etc/modprobe.d/nouveau.conf": "blacklist nouveau\noptions nouveau modeset=0\n"})
    finding = host.problem("driver-not-working")
    assert "nova" in finding.message.lower()
    assert "blacklist nova_core" in finding.fix
    machines.load_driver(host)
    assert host.problems() == []


def test_fabric_manager_of_the_drivers_branch_and_another_release(host):
    """https://github.com/NVIDIA/gpu-operator/issues/544"""
    machines.gpu_server(host, "530.41.03", [machines.A100] * 8)
    host.write({**machines.nvswitch(), "/usr/bin/nv-fabricmanager": ""})
    host.write(machines.debs(nvidia_fabricmanager_530="530.30.02-1"))
    assert "530.30.02" in host.problem("fabric-not-ready").message
    host.write({**machines.debs(nvidia_fabricmanager_530="530.41.03-1"), "/proc/77/comm": "nv-fabricmanage\n"})
    assert host.problems() == []
