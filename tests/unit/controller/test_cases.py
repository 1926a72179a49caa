"""Faults that people reported in public, each built from files and audited by the real gpu_facts and diagnosis."""

import shlex

import pytest

from lab import doubles, venvs
from lab.cache import run
from lab.cases import TOOLKIT
from lab.doubles import Link, shared_object
from lab.venvs import SITE, VENV, cuda_wheels, cudnn, cudnn_wheel, torch, venv


def test_torchs_wheel_shadows_the_cudnn_that_tensorflow_needs(host):
    frameworks = torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75")
    host.write(venv(*frameworks, cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    host.system_wide(cudnn("9.3.0.75"))
    finding = host.problem("cudnn-older-than-build")
    assert finding.message == f"TensorFlow 2.18.0 in {VENV} loads cuDNN 9.1.0 but was built with 9.3.0"
    assert finding.evidence == [
        f"loads  {VENV}/{SITE}/nvidia/cudnn/lib/libcudnn.so.9 (RUNPATH; pinned by torch 2.5.1)",
        "unused /usr/local/lib/libcudnn.so.9 (9.3.0)",
        "note   the fix overrides torch's pin ==9.1.0.70, since it also works with a later minor",
        "note   the fix was not tried against real releases, since no package index was asked",
    ]
    assert finding.fix == f"{VENV}/bin/pip install --no-deps nvidia-cudnn-cu12==9.3.0.75"
    assert host.problem("mixed-install", env={"LD_LIBRARY_PATH": "/usr/local/lib"}).message.startswith("torch")


def evidence(finding):
    return "\n".join(finding.evidence)


def test_a_clusters_old_cudnn_wins_through_the_library_path(host):
    host.write(venv(torch("1.12.0", "8.3.2.44", tag="RUNPATH"), cuda_wheels(), cudnn_wheel("8.3.2.44")), VENV)
    host.write(cudnn("8.0.3.33"), "/apps/cudnn")
    host.write({"root/.bashrc": "# modules\nexport LD_LIBRARY_PATH=/apps/cudnn/lib:$LD_LIBRARY_PATH\n"})
    finding = host.problem("cudnn-older-than-build")
    assert "/apps/cudnn/lib on LD_LIBRARY_PATH, set in /root/.bashrc:2" in evidence(finding)
    assert host.is_cured_by(finding, "/apps/cudnn/lib")


def test_the_backward_pass_comes_from_the_toolkits_cudnn(host):
    host.write(venv(torch("2.2.2", "8.9.2.26"), cuda_wheels(), cudnn_wheel("8.9.2.26", ["cnn_train"])), VENV)
    host.write(doubles.chain("libcudnn_cnn_train", "8.6.0", shared_object("libcudnn_cnn_train.so.8")), TOOLKIT)
    finding = host.problem("mixed-install", env={"LD_LIBRARY_PATH": f"{TOOLKIT}/lib"})
    assert "from 8.6.0 and 8.9.2" in finding.message
    assert host.is_cured_by(finding, f"{TOOLKIT}/lib")


def test_the_wheels_cusparse_binds_to_an_older_nvjitlink(host):
    name = "libnvJitLink.so.12"
    new, old = (venvs.versioned(name, name, f"__nvJitLinkCreate_12_{minor}") for minor in (4, 1))
    beside = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../../nvjitlink/lib"
    cusparse = {"lib/libcusparse.so.12": venvs.using("libcusparse.so.12", "__nvJitLinkCreate_12_4", new, beside)}
    wheels = [
        venvs.wheel("cusparse-cu12", "12.3.1.170", "cusparse", cusparse),
        venvs.wheel("nvjitlink-cu12", "12.4.127", "nvjitlink", {f"lib/{name}": new}),
    ]
    host.write(venv(venvs.jax("0.4.38", "9.1"), cuda_wheels(), cudnn_wheel("9.1.0.70"), *wheels), VENV)
    host.write(doubles.chain("libnvJitLink", "12.1.105", old), TOOLKIT)
    finding = host.problem("symbol-missing", env={"LD_LIBRARY_PATH": f"{TOOLKIT}/lib"})
    assert "libnvJitLink.so.12 12.1.105 that lacks __nvJitLinkCreate_12_4" in finding.message
    assert host.is_cured_by(finding, f"{TOOLKIT}/lib")


def test_an_optional_engine_comes_from_the_system(host):
    host.write(venv(torch("2.12.0", "9.20.0.48"), cuda_wheels()), VENV)
    host.write(venv(cudnn_wheel("9.20.0.48", mentions=["engines_tensor_ir"])), VENV)
    assert host.problems() == []
    host.system_wide(cudnn("9.23.0.1", ["engines_tensor_ir"]))
    assert "from 9.20.0 and 9.23.0" in host.problem("mixed-install").message


def test_jax_fails_only_after_torch(host):
    bundled = {f"torch/{name}": file for name, file in doubles.as_in_a_wheel(cudnn("8.7.0.84")).items()}
    host.write(venv(torch("2.0.1", "8.7.0.84"), bundled, venvs.jax("0.4.14", "8.8"), cuda_wheels()), VENV)
    host.system_wide(cudnn("8.8.1.3"))
    assert host.problem("cudnn-older-than-build", "warning").message.startswith("if torch 2.0.1 is imported first, JAX")


@pytest.fixture
def cublas(host):
    host.system_wide({f"lib/{name}": shared_object(name) for name in ("libcublas.so.12", "libcublasLt.so.12")})


def test_the_host_has_only_another_major(host, cublas):
    host.write(venv(venvs.ctranslate2("4.4.0", 8)), VENV)
    host.system_wide(cudnn("9.3.0.75"))
    finding = host.problem("library-missing")
    assert "it is libcudnn.so.9" in evidence(finding)
    wheel, variable = map(shlex.split, finding.fix.split(" && "))
    assert wheel[-1] == "nvidia-cudnn-cu12==8.*"
    assert variable[-1].startswith(f"LD_LIBRARY_PATH={VENV}/{SITE}/nvidia/cudnn/lib$")
    host.system_wide({name: file for name, file in cudnn("8.9.7.29").items() if name.startswith("lib/")})
    assert host.problems() == []


def test_nothing_searches_the_wheels_folder(host, cublas):
    host.write(venv(venvs.ctranslate2("4.5.0", 9), cudnn_wheel("9.1.0.70")), VENV)
    assert host.is_cured_by(host.problem("library-unreachable"))


def test_each_copy_that_does_not_serve_has_its_reason(host, cublas):
    host.write(venv(venvs.onnxruntime("1.18.0", 8), cudnn_wheel("9.1.0.70")), VENV)
    host.write({"version.txt": "CUDA Version 10.2.89", "lib64": Link("lib"), **cudnn("8.2.0.53")}, f"{TOOLKIT}-10.2")
    host.write({"bin/python3": "", "conda-meta/history": "", f"{SITE}/keep": ""}, "/opt/conda")
    host.write(cudnn("8.9.2.26"), "/opt/conda/pkgs/cudnn-8.9.2.26-cuda12_0")
    reasons = {text.rpartition(": ")[2] for text in host.problem("library-missing").evidence if "other " in text}
    assert reasons == {"it is libcudnn.so.9", "it is for CUDA 10", "it is in conda's package cache"}


def test_a_tarball_copied_without_its_links(host):
    host.system_wide(venvs.without_links(cudnn("8.9.7.29")))
    fix = host.problem("broken-links", "warning").fix
    run("sh", "-c", fix.replace("sudo ", "").replace(" /usr/", f" {host.root}/usr/"))
    assert host.problems() == []


def test_an_old_header_comes_first(host):
    host.system_wide(cudnn("8.9.7.29"), "/usr")
    host.write({"include/cudnn.h": "#define CUDNN_MAJOR 6\n#define CUDNN_MINOR 0\n"}, "/usr/local")
    finding = host.problem("header-mismatch", "warning")
    assert (finding.subject, finding.evidence[-1]) == (
        "/usr/local/include/cudnn.h",
        "hidden /usr/include/cudnn.h (8.9.7)",
    )


@pytest.fixture
def with_torch(host):
    host.write(venv(torch("2.5.1", "9.1.0.70", cuda="12.1"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)


DEEPSPEED = {**venv(venvs.distribution("deepspeed", "0.12.3", {})), "bin/c++": ""}


def test_the_toolkit_matters_only_where_something_compiles(host, with_torch):
    host.toolkit("11.7")
    host.gpu()
    assert host.problems() == []
    host.write(DEEPSPEED, VENV)
    assert "nvcc 11.7, and torch 2.5.1 was built with CUDA 12.1" in host.problem("nvcc-mismatch").message


def test_all_missing_headers_are_named_at_once(host, with_torch):
    host.toolkit("12.1", headers=["curand.h"])
    host.write(DEEPSPEED, VENV)
    assert "libcusparse-dev-12-1, libcublas-dev-12-1, libcusolver-dev-12-1" in evidence(host.problem("headers-missing"))


@pytest.mark.parametrize(("name", "severity"), [("libcuda.so", "warning"), ("libcuda.so.1", "error")])
def test_stubs_on_the_library_path(host, with_torch, name, severity):
    stubs = f"{TOOLKIT}/lib64/stubs"
    host.write({name: shared_object("libcuda.so.1")}, stubs)
    assert host.problems() == []
    finding = host.problem("stub-driver", severity, env={"LD_LIBRARY_PATH": f"/other:{stubs}"})
    assert host.is_cured_by(finding, f"/other:{stubs}")


def test_an_old_driver_and_the_fix_with_no_reboot_first(host, with_torch):
    host.gpu(driver="470.57.02")
    finding = host.problem("driver-too-old")
    assert "525.60.13" in finding.message
    assert "no reboot" in finding.evidence[0]
    assert finding.fix.endswith("/whl/cu118 torch==2.5.1+cu118")


def test_the_drivers_libraries_moved_under_its_module(host, with_torch):
    host.gpu(driver="535.104.05", says="Failed to initialize NVML: Driver/library version mismatch")
    files = doubles.chain("libnvidia-ml", "535.129.03", shared_object("libnvidia-ml.so.1"))
    host.system_wide({**files, "lib/libnvidia-ml.so.1": Link("libnvidia-ml.so.535.129.03")})
    assert "535.104.05, but its libraries are 535.129.03" in host.problem("driver-mismatch").message
    assert host.facts()["environments"][0]["frameworks"][0]["loads"]["libcudnn.so.9"]["version"] == "9.1.0.70"


def test_a_cudnn_that_has_dropped_the_gpu(host):
    host.gpu(capability="7.0")
    host.system_wide(cudnn("9.12.0.46"))
    assert "gpu_components=cudnn==9.10" in shlex.split(host.problem("gpu-unsupported").fix)


def test_two_wheels_write_one_file(host, with_torch):
    for cuda, padding in (("cu12", b""), ("cu11", b"longer")):
        files = {"lib/libnccl.so.2": shared_object("libnccl.so.2") + padding}
        host.write(venv(venvs.wheel(f"nccl-{cuda}", "2.20.5", "nccl", files)), VENV)
    finding = host.problem("wheel-clobbered")
    assert "has the bytes of nvidia-nccl-cu11" in evidence(finding)
    assert finding.fix.split(" && ") == [
        f"{VENV}/bin/pip uninstall --yes nvidia-nccl-cu11",
        f"{VENV}/bin/pip install --no-deps --force-reinstall nvidia-nccl-cu12==2.20.5",
    ]


def test_a_library_for_a_newer_glibc(host):
    content = venvs.using("libcudnn_graph.so.9", "later", venvs.versioned("libc.so.6", "GLIBC_2.99", "later"))
    host.system_wide({**cudnn("9.3.0.75"), "lib/libcudnn_graph.so.9.3.0": content})
    assert "libcudnn_graph.so.9.3.0, which needs GLIBC_2.99" in host.problem("glibc-too-old").message


def test_a_faked_soname(host):
    host.system_wide({**cudnn("9.3.0.75"), "lib/libcudnn.so.8": Link("libcudnn.so.9")})
    assert "is really libcudnn.so.9" in host.problem("soname-mismatch").message


def test_a_program_is_traced_like_a_framework(host):
    host.write({"libplugin.so": doubles.needing("libplugin.so", ["libcudnn.so.8"])}, "/srv/my app")
    finding = host.problem("library-missing", binaries=["/srv/my app/libplugin.so"])
    assert finding.subject == "/srv/my app/libplugin.so"


def test_a_path_stays_one_word_in_a_fix(host):
    odd = "/srv/it's $(here)"
    host.write(venv(torch("2.5.1", "9.3.0.75"), cuda_wheels(), cudnn_wheel("9.1.0.70")), odd)
    assert shlex.split(host.problem("cudnn-older-than-build").fix)[0] == f"{odd}/bin/pip"


def three_cuda_versions(host):
    host.gpu(driver="580.65.06")
    host.toolkit("11.8")
    host.write(venv(torch("2.5.1", "9.1.0.70"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)


def wheels_alone_with_their_regular_files(host):
    host.gpu()
    host.write(venv(torch("2.5.1", "9.1.0.70"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)


def two_majors(host):
    host.gpu()
    host.system_wide({**cudnn("8.9.7.29"), **cudnn("9.3.0.75")})


def stubs_on_no_path(host):
    host.toolkit("12.4")
    host.system_wide({"lib/stubs/libcuda.so": shared_object("libcuda.so.1")}, TOOLKIT)


def a_cpu_build(host):
    host.gpu()
    host.write(venv(torch("2.5.1", "9.1.0.70", cuda=None)), VENV)


def no_gpu_and_nothing_of_nvidias(host):
    host.write(venv(venvs.tensorflow("2.18.0", "9.3.0.75")), VENV)


@pytest.mark.parametrize(
    "healthy",
    [
        three_cuda_versions,
        wheels_alone_with_their_regular_files,
        two_majors,
        stubs_on_no_path,
        a_cpu_build,
        no_gpu_and_nothing_of_nvidias,
    ],
)
def test_a_healthy_host_has_no_error_and_no_warning(host, healthy):
    healthy(host)
    assert host.problems() == []
    assert host.facts()["notes"] == []
    assert len(host.facts()["environments"]) == host.path(VENV).exists()


@pytest.mark.parametrize(("library", "project"), [("libcudart.so.12", "cuda-runtime"), ("libcublas.so.12", "cublas")])
def test_a_library_that_is_cut_short_gets_its_own_wheel_again(host, library, project):
    host.write(venvs.venv(venvs.torch("2.5.1", "9.1.0.70"), venvs.cuda_wheels(), venvs.cudnn_wheel("9.1.0.70")), VENV)
    (file,) = host.path(VENV).rglob(library)
    start = file.read_bytes()[:40]
    file.unlink()
    file.write_bytes(start)

    (finding,) = (it for it in host.problems() if it.id == "soname-mismatch")

    assert f"--force-reinstall nvidia-{project}-cu12==" in finding.fix


@pytest.mark.parametrize("soname", [None, "libother.so.1", "libcufft.so.10", "libcufft.so.11"])
def test_a_wheels_library_that_was_overwritten_with_another_gets_its_wheel_again(host, soname):
    """The last one has only been stripped or patched, and works."""
    host.write(venv(venvs.tensorflow("2.18.0", "9.3.0.75"), cuda_wheels(), cudnn_wheel("9.3.0.75")), VENV)
    (file,) = host.path(VENV).rglob("libcufft.so.11")
    file.unlink()
    file.write_bytes(doubles.compile_c("char big[9999] = {1};", "-shared", *[f"-Wl,-soname,{soname}"] * bool(soname)))
    if soname == "libother.so.1":
        file.write_bytes(doubles.needing(soname, ["libits-own-need.so.1"], "char big[9999] = {1};"))

    fixes = [it.fix for it in host.problems() if it.severity == "error" and it.id != "jit-incomplete"]

    again = f"{VENV}/bin/pip install --no-deps --force-reinstall nvidia-cufft-cu12==11.2.1.3"
    assert fixes == [again] * (soname != "libcufft.so.11")
