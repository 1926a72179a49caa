"""The recipes for a cluster and for a container image, with NVIDIA's own libraries and compiler."""

import re
import shlex
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.tables import components, toolkit_versions
from lab import doubles, hosts, modules, real
from lab.cache import CACHE, CHECKOUT, cached, run, tool
from lab.mirror import Mirror
from lab.services import layer

RELEASE = "13.0.2"
WITH_CUDNN = ["nvidia-cublas-cu12==12.4.5.8", "nvidia-cuda-nvrtc-cu12==12.4.127"]
CUDNN_8, CUDNN_9 = "nvidia-cudnn-cu12==8.9.7.29", "nvidia-cudnn-cu12==9.3.0.75"
PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.24)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(probe CUDA CXX)
        find_package(CUDAToolkit REQUIRED)
        add_executable(probe probe.cu)
        target_link_libraries(probe CUDA::cublas)
        if(TARGET CUDA::cuda_driver)
            add_executable(driver driver.cpp)
            target_link_libraries(driver CUDA::cuda_driver)
        endif()
    """,
    "probe.cu": """
        #include <cstdio>
        #include <cublas_v2.h>
        #include <nvml.h>
        __global__ void twice(float *x) { x[threadIdx.x] *= 2; }
        int main() { int major; cublasGetProperty(MAJOR_VERSION, &major); printf("cuBLAS %d", major); }
    """,
    "driver.cpp": "#include <cuda.h>\nint main() { return cuInit(0); }\n",
}


@pytest.fixture
def folder():
    """Beside the cache, since /tmp may be too small."""
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        yield Path(name)


def wheel_of(name):
    return f"{components()[name].wheel_project(RELEASE)}=={toolkit_versions(name)[RELEASE]}"


def offer(wheels, requirements):
    wheels.mkdir(exist_ok=True)
    for wheel in map(real.wheel, requirements):
        (wheels / wheel.name).symlink_to(wheel)


def add_tarballs(mirror):
    """Synthetic packaging of what no wheel has. conda-forge cuts these files from NVIDIA's tarballs."""
    versions = {name: toolkit_versions(name)[RELEASE] for name in ("cudart", "cuobjdump", "nvdisasm")}
    packages = [f"cuda-{name.replace('cudart', 'driver-dev_linux-64')}={it}" for name, it in versions.items()]
    conda = (tool("micromamba"), "create", "-y", "-q", "--no-deps", "--override-channels", "-c", "conda-forge")
    parts = cached("cuda13-parts", lambda it: run(*conda, "-p", it / "env", *packages)) / "env"
    with zipfile.ZipFile(real.wheel(wheel_of("cudart"))) as wheel:
        runtime = {name.split("/", 2)[2]: wheel.read(name) for name in wheel.namelist() if name.startswith("nvidia/")}
    runtime["lib/libcudart.so"] = doubles.Link("libcudart.so.13")
    runtime["lib/stubs/libcuda.so"] = next(parts.glob("targets/*/lib/stubs/libcuda.so")).read_bytes()
    for name, version in versions.items():
        files = runtime if name == "cudart" else {f"bin/{name}": (parts / "bin" / name).read_bytes()}
        mirror.add("cuda", RELEASE, f"cuda_{name}", version, doubles.tarball(files))


def test_cudnn_8_and_9_load_swap_and_unload_under_both_module_systems(folder):
    stacks = {name: modules.EXAMPLE["gpu_stacks"][name] for name in ("cudnn8", "cudnn9")}
    with modules.cluster(folder, gpu_stacks=stacks, gpu_mirror_url=Mirror(folder / "mirror").url) as cluster:
        offer(cluster.controller.wheels, [CUDNN_8, CUDNN_9, *WITH_CUDNN])
        cluster.follow_the_page(0)
        for name in cluster.nodes:
            assert cluster.load_swap_and_unload(name) == ["8907", "90300", ""]
        one, other = (cluster.root / name / "current/lib64/libcublas.so" for name in stacks)
        assert one.samefile(other)


@pytest.mark.parametrize("source", ["auto", "wheel"])
def test_a_cmake_project_builds_with_cuda_13_and_again_after_five_other_changes(folder, source):
    mirror, cudnns = Mirror(folder / "mirror"), [f"9.{minor}.0.1" for minor in range(12, 17)]
    add_tarballs(mirror)
    for version in cudnns:
        mirror.add_cudnn(version, doubles.tarball(doubles.cudnn(version)), "13")
    stack = {"components": [f"toolkit=={RELEASE}"], "source": source}
    tools = layer("cmake", "cmake", "g++", "make", "pkg-config")
    with mirror.served(), modules.cluster(folder, tools, gpu_mirror_url=mirror.url) as cluster:
        members = [*components()["toolkit"].brings, *components()["nvcc"].brings]
        offer(cluster.controller.wheels, map(wheel_of, set(members) - {"cuobjdump", "nvdisasm", "nvprune"}))
        cluster.controller.variables["gpu_stacks"] = {"cuda13": stack}
        said = cluster.controller.play("playbooks/stacks.yml").ok().output
        assert ("the driver's stub libcuda.so" in said) == (source == "wheel")

        for name, text in PROJECT.items():
            cluster.nodes["gpu01"].write(f"/tmp/project/{name}", text)
        cluster.nodes["gpu01"].sh("ldconfig")
        load = "module use /apps/cuda/modulefiles; module load gpufleet/cuda13"
        build = "cmake --build build --clean-first >&2; build/probe"
        assert cluster.as_a_user("gpu01", f"{load}; cmake -S /tmp/project -B build >&2; {build}") == "cuBLAS 13"
        if source == "auto":
            with_the_driver = "nvcc /tmp/project/driver.cpp -lcuda; test -x build/driver"
            listing = cluster.as_a_user("gpu01", f"{load}; {with_the_driver}; cuobjdump -sass build/probe; ldd a.out")
            assert "Function : _Z5twicePf" in listing
            assert "libcuda.so.1 => not found" in listing  # the stub is for the linker alone

        for version in cudnns:
            doubles.write_wheel(cluster.controller.wheels, "nvidia-cudnn-cu13", version, doubles.cudnn(version))
            stack["components"] = [stack["components"][0], f"cudnn=={version}"]
            modules.let_days_pass(cluster.root / "cuda13", 15)
            cluster.controller.play("playbooks/stacks.yml", "--limit=head").ok()
        assert (cluster.root / "cuda13/generations/1").is_symlink()  # it has been pruned
        assert cluster.as_a_user("gpu01", f"{load}; {build}") == "cuBLAS 13"


def test_the_commands_of_the_dockerfile(folder):
    """Each RUN in a throwaway Debian 12. Only the mirror and pip's index are replaced."""
    text = (CHECKOUT / "examples/container/Dockerfile").read_text().replace("\\\n", "")
    offer(folder / "wheels", [CUDNN_9, *WITH_CUDNN])
    run(sys.executable, "-m", "pip", "download", "-d", folder / "wheels", "-r", CHECKOUT / "requirements.txt")
    arguments = [*re.findall(r"(?m)^ARG (.*)", text), f"MIRROR={Mirror(folder / 'mirror').url}"]
    exports = f"export {' '.join(arguments)} PIP_NO_INDEX=1 PIP_FIND_LINKS={shlex.quote(str(folder))}/wheels"
    with hosts.started("debian12", borrowed=[folder, CACHE / "wheels"], shared=[(CHECKOUT, "/src", True)]) as host:
        host.write("/etc/resolv.conf", Path("/etc/resolv.conf").read_text())
        for command in re.findall(r"(?m)^RUN (?:--mount=\S+)?(.*)", text):
            host.sh(f"{exports}; {command}")

        ask = "import ctypes; print(ctypes.CDLL('libcudnn.so.9').cudnnGetVersion())"
        assert host.sh(f'python3 -c "{ask}"', user="alice") == "90300"
        for path in re.findall(r"(?m)^ENV \w+=(.*)", text):
            host.sh(f"test -d {path}", user="alice")
        assert host.sh("find /tmp /root /opt -xdev -name '*.whl' -o -iname '*ansible*' -prune") == ""
