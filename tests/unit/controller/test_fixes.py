"""Fixes that are chosen together, and held against the host before they are printed."""

import shlex

import pytest
import yaml

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.diagnose import diagnose
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.commands import PlaybookTarget, command_for
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.choose import fixes_in_order
from lab import doubles, installer, venvs
from lab.cache import run
from lab.cases import TOOLKIT, shown
from lab.doubles import needing, shared_object
from lab.venvs import SITE, VENV, cuda_wheels, cudnn, cudnn_wheel, distribution, tensorflow, torch, venv

PIP = f"{VENV}/bin/pip"
NCCL = "libnccl.so.2"


def printed(host, **options):
    problems = [it for it in diagnose(host.facts(**options)) if it.severity != "info"]
    return [command_for(fix, PlaybookTarget("gpu01")) for fix in fixes_in_order(it.fix for it in problems)]


def variables_of(command):
    return dict(word.split("=", 1) for word in shlex.split(command.partition(" && ")[0]) if word.startswith("gpu_"))


def nccl(cuda, version, symbol):
    content = shared_object(NCCL, f"int {symbol};") + version.encode() * int(cuda)
    return venvs.wheel(f"nccl-cu{cuda}", version, "nccl", {f"lib/{NCCL}": content})


def torch_with_nccl(pin):
    provider = shared_object(NCCL, "int ncclCommShrink;")
    library = venvs.using("libtorch_cuda.so", "ncclCommShrink", provider, "-Wl,-rpath,$ORIGIN/../../nvidia/nccl/lib")
    files = {"torch/version.py": "cuda = '13.0'\n", "torch/lib/libtorch_cuda.so": library}
    return distribution("torch", "2.9.1", files, [f"nvidia-nccl-cu13=={pin}"])


def test_a_missing_symbol_gets_the_version_that_the_framework_pins(host):
    host.write(venv(torch_with_nccl("2.28.9"), nccl(13, "2.27.7", "ncclOld")), VENV)
    assert printed(host) == [f"{PIP} install --no-deps nvidia-nccl-cu13==2.28.9"]
    installer.paste(host, printed(host), nccl(13, "2.28.9", "ncclCommShrink"), nccl(13, "2.30.1", "ncclOld"))
    assert host.problems() == []


def test_the_pinned_version_is_put_back_if_its_own_framework_misses_a_symbol_in_it(host):
    host.write(venv(torch_with_nccl("2.27.7"), nccl(13, "2.27.7", "ncclOld")), VENV)
    assert printed(host) == [f"{PIP} install --no-deps --force-reinstall nvidia-nccl-cu13==2.27.7"]


def test_no_fix_brings_back_the_wheel_that_another_takes_out(host):
    host.write(
        venv(torch_with_nccl("2.27.7"), nccl(13, "2.27.7", "ncclCommShrink"), nccl(12, "2.21.5", "ncclOld")), VENV
    )
    assert {it.id for it in host.problems()} == {"wheel-clobbered", "symbol-missing"}
    assert printed(host) == [
        f"{PIP} uninstall --yes nvidia-nccl-cu12 && {PIP} install --no-deps --force-reinstall nvidia-nccl-cu13==2.27.7"
    ]
    installer.paste(host, printed(host), nccl(13, "2.27.7", "ncclCommShrink"), nccl(12, "2.28.9", "ncclCommShrink"))
    assert host.problems() == []


def shadowed_tensorflow(host, *others, path=VENV):
    frameworks = torch("2.5.1", "9.1.0.70"), tensorflow("2.18.0", "9.3.0.75")
    host.write(venv(*frameworks, cuda_wheels(), *others, cudnn_wheel("9.1.0.70")), path)


def test_a_reinstall_does_not_undo_an_upgrade(host):
    other = venvs.wheel("cudnn-cu11", "9.0.0.312", "cudnn", {"lib/libcudnn.so.9": b"shorter"})
    shadowed_tensorflow(host, other)
    (fix,) = printed(host)
    assert fix.endswith("--force-reinstall nvidia-cudnn-cu12==9.3.0.75")
    installer.paste(host, [fix], cudnn_wheel("9.1.0.70"), cudnn_wheel("9.3.0.75"))
    assert host.problems() == []


def test_what_overrides_a_pin_comes_after_what_would_restore_it(host):
    shadowed_tensorflow(host, distribution("trainer", "2", {}, ["torch>=2.9"]))
    published = distribution("trainer", "1", {}, ["torch>=2"]), cudnn_wheel("9.1.0.70"), cudnn_wheel("9.3.0.75")
    assert "overrides torch's pin ==9.1.0.70" in host.problems()[0].evidence[-2]
    installer.paste(host, printed(host), *published)
    assert host.problems() == []


def test_an_earlier_override_outlives_a_fix_that_follows_dependencies(host):
    frameworks = torch("2.5.1", "9.1.0.70"), tensorflow("2.18.0", "9.3.0.75")
    trainer = distribution("trainer", "2", {}, ["torch>=2.9"])
    host.write(venv(*frameworks, cuda_wheels(), cudnn_wheel("9.3.0.75"), trainer), VENV)
    published = distribution("trainer", "1", {}, ["torch>=2"]), cudnn_wheel("9.1.0.70"), cudnn_wheel("9.3.0.75")
    installer.paste(host, printed(host), *published)
    assert host.problems() == []


def test_upgrading_a_package_upgrades_no_framework(host):
    shadowed_tensorflow(host, distribution("trainer", "2", {}, ["torch>=2.9"]))
    assert printed(host)[0].startswith(f"{PIP} install 'trainer!=2' torch==2.5.1 && ")


def test_a_cudnn_that_has_dropped_the_gpu_is_no_fix(host):
    host.gpu(capability="7.0")
    host.write(venv(torch("2.11.0", "9.19.0.56"), cuda_wheels(), cudnn_wheel("9.10.2.21")), VENV)
    finding = host.problem("cudnn-older-than-build")
    assert finding.fix is None
    assert finding.evidence[-1].endswith("which has dropped the A GPU (compute capability 7.0)")


def test_an_open_request_ends_where_the_gpu_does(host):
    host.gpu(capability="7.0")
    host.write(venv(venvs.jax("0.6.0", "9.8"), cuda_wheels()), VENV)
    assert f"{PIP} install --no-deps 'nvidia-cudnn-cu12==9.10.*'" in printed(host)


def op(*needed):
    return needing("op.so", ["libc10.so", *needed])


def with_c10(version, cudnn_version, cuda):
    files = {"torch/lib/libc10.so": shared_object("libc10.so")}
    files["torch/_C.cpython-311-x86_64-linux-gnu.so"] = needing("_C.so", ["libc10.so"], "", "-Wl,-rpath,$ORIGIN/lib")
    return {**torch(version, cudnn_version, cuda), **files}


def test_what_was_built_for_a_framework_follows_its_replacement(host):
    host.gpu(driver="570.124.06", capability="12.0")
    packages = [
        distribution("torchvision", "0.19.0", {"torchvision/_C.so": op()}, ["torch==2.4.0"]),
        distribution("xformers", "0.0.29", {"xformers/_C.so": op()}, ["torch==2.5.1"]),
        distribution("kernels", "1.0", {"kernels/_C.so": op()}, ["torch"]),
        distribution("trainer", "2", {}, ["torch>=2.9"]),
    ]
    host.write(venv(with_c10("2.5.1", "9.3.0.75", "12.1"), cuda_wheels(), cudnn_wheel("9.1.0.70"), *packages), VENV)
    assert len(host.problems()) == 4
    (fix,) = printed(host)
    install, rebuild = map(shlex.split, fix.split(" && "))
    assert set(install[2:]) == {"torch==2.10.*", "torchvision==0.25.*", "xformers!=0.0.29"}
    assert rebuild[-2:] == ["--no-binary=:all:", "kernels==1.0"]


def test_a_new_framework_brings_the_cudnn_that_its_neighbour_lacked(host):
    host.gpu(driver="580.65.06", capability="12.0")
    shadowed_tensorflow(host)
    code = {f"{SITE}/torch/lib/libtorch_python.so": shared_object("p.so", 'const char *it = "sm_70 sm_80 sm_90";')}
    host.write(code, VENV)
    assert "cudnn-older-than-build" in {it.id for it in host.problems()}
    # Not the newest torch, whose cuDNN for CUDA 13 would take the place of TensorFlow's.
    assert printed(host)[0].startswith(f"{PIP} install 'torch==2.10.*'")
    assert not [fix for fix in printed(host) if "cudnn" in fix]


def test_a_framework_that_is_missing_is_one_that_the_driver_runs(host):
    host.gpu(driver="550.54.15")
    host.write(venv(distribution("ops", "1.0", {"ops/_C.so": op("libcudart.so.12")}, ["torch"]), cuda_wheels()), VENV)
    assert f"{PIP} install 'torch==2.10.*'" in printed(host)


def test_a_wheel_is_swapped_before_a_second_cuda_is_installed(host):
    def cupy(cuda):
        content = needing("cublas.so", [f"libcublas.so.{cuda}"])
        files = {"cupy_backends/cuda/libs/cublas.cpython-311-x86_64-linux-gnu.so": content}
        return distribution(f"cupy-cuda{cuda}x", "13.6.0", files)

    host.gpu(driver="580.65.06")
    host.toolkit("13.0.0")
    host.system_wide(doubles.math_library("cublas", "13.0.0.19"), TOOLKIT)
    host.write(venv(cupy(12)), VENV)
    assert printed(host) == [f"{PIP} uninstall --yes cupy-cuda12x && {PIP} install cupy-cuda13x==13.6.0"]
    installer.paste(host, printed(host), cupy(13))
    assert host.problems() == []


def test_a_framework_gets_its_own_wheel_before_the_host_gets_a_library(host):
    host.write(venv(torch("2.2.2", "8.9.2.26"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    assert printed(host) == [f"{PIP} install --no-deps nvidia-cudnn-cu12==8.9.2.26"]
    host.write(venv(tensorflow("2.17.0", "9.1.0.70")), VENV)  # it needs the wheel that is there
    assert variables_of(*printed(host))["gpu_components"] == "cudnn>=8.9,<9"


def test_two_entries_leave_the_library_path_together(host):
    host.write(venv(torch("1.12.0", "8.3.2.44", tag="RUNPATH"), cuda_wheels(), cudnn_wheel("8.3.2.44")), VENV)
    host.write(cudnn("8.0.3.33"), "/apps/cudnn")
    host.write({"libcuda.so": shared_object("libcuda.so.1")}, "/apps/stubs")
    job = {"LD_LIBRARY_PATH": "/apps/cudnn/lib:/mine:/apps/stubs"}
    assert len(host.problems(env=job)) == 2
    assert printed(host, env=job) == ["export LD_LIBRARY_PATH=/mine"]


def test_pip_is_not_refused_where_python_is_externally_managed(host):
    frameworks = torch("2.5.1", "9.1.0.70"), tensorflow("2.18.0", "9.3.0.75")
    packages = venv(*frameworks, cuda_wheels(), cudnn_wheel("9.1.0.70"), distribution("pip", "23.0.1", {}))
    host.write({name: it for name, it in packages.items() if name.startswith("lib/")}, "/root/.local")
    start = "/usr/bin/python3.11 -m pip install --user"
    assert printed(host) == [f"{start} --no-deps nvidia-cudnn-cu12==9.3.0.75"]
    host.write({"/usr/lib/python3.11/EXTERNALLY-MANAGED": ""})
    assert printed(host) == [f"{start} --break-system-packages --no-deps nvidia-cudnn-cu12==9.3.0.75"]


def test_a_line_break_in_a_path_is_no_reason_to_take_over_the_system(host):
    odd = "/srv/two\nlines"
    shadowed_tensorflow(host, path=odd)
    (fix,) = printed(host)
    assert shlex.split(fix) == [f"{odd}/bin/pip", "install", "--no-deps", "nvidia-cudnn-cu12==9.3.0.75"]


def test_nor_is_a_copy_in_the_environment_that_no_wheel_owns(host):
    shadowed_tensorflow(host)
    run("rm", "-r", host.path(f"{VENV}/{SITE}/nvidia_cudnn_cu12-9.1.0.70.dist-info"))
    assert not [fix for fix in printed(host) if "ansible-playbook" in fix]


@pytest.fixture
def toolkit(host):
    host.toolkit("12.4")
    host.system_wide({f"lib/{name}": shared_object(name) for row in venvs.CUDA_12 for name in row[3]}, TOOLKIT)


def program(host, path, *needed):
    host.write({path: needing("app.so", needed)})
    return path


def system_wide(host, *distributions, python="3.11"):
    """In the system's own Python, whose packages need an administrator in any case."""
    files = {name: it for name, it in venv(*distributions).items() if name.startswith(SITE)}
    host.write(
        {name.replace(SITE, f"lib/python{python}/dist-packages"): it for name, it in files.items()}, "/usr/local"
    )
    host.write({f"/usr/bin/python{python}": venv()["bin/python"], f"/usr/lib/python{python}/os.py": ""})


def test_a_wheel_comes_before_a_library_for_the_whole_host(host, toolkit):
    host.system_wide(cudnn("9.1.0.70"), TOOLKIT)
    host.write(venv(tensorflow("2.18.0", "9.3.0.75")), VENV)
    assert printed(host) == [f"{PIP} install --no-deps nvidia-cudnn-cu12==9.3.0.75"]
    installer.paste(host, printed(host), cudnn_wheel("9.3.0.75"))
    assert host.problems() == []


def test_two_environments_ask_the_host_for_one_cudnn(host, toolkit):
    host.system_wide(cudnn("9.1.0.70"), TOOLKIT)
    system_wide(host, tensorflow("2.18.0", "9.3.0.75"), python="3.11")
    system_wide(host, tensorflow("2.22.0", "9.10.2.21"), python="3.12")
    (fix,) = printed(host)
    assert variables_of(fix) == {"gpu_components": "cudnn==9.10", "gpu_cuda": "12", "gpu_replace_unmanaged": "true"}


def test_a_copy_of_another_major_keeps_its_headers(host, toolkit):
    host.system_wide(cudnn("9.3.0.75"), TOOLKIT)
    (fix,) = printed(host, binaries=[program(host, "/srv/app.so", "libcudnn.so.8")])
    assert variables_of(fix) == {"gpu_components": "cudnn==8", "gpu_dev": "false"}


def test_a_copy_that_is_in_the_way_is_taken_over(host, toolkit):
    host.write(cudnn("9.1.0.70"), TOOLKIT)  # too old, and not in the loader's cache
    system_wide(host, tensorflow("2.18.0", "9.3.0.75"))
    assert variables_of(*printed(host))["gpu_replace_unmanaged"] == "true"


@pytest.mark.parametrize("prefix", ["/data/gpu", "/data/my {{ gpu }}"])
def test_a_playbook_command_keeps_the_store_of_the_run(host, toolkit, prefix):
    system_wide(host, tensorflow("2.18.0", "9.3.0.75"))
    facts = host.facts()
    facts["store"]["prefix"] = prefix
    (finding,) = diagnose(facts)
    words = shlex.split(shown(finding).fix)
    assert words[-1] == f"gpu_prefix={prefix}" or yaml.load(words[-1], yaml.BaseLoader) == {"gpu_prefix": prefix}

    of_an_empty_store = finding.entry(PlaybookTarget("gpu01", prefix=prefix, system_wide=False))["fix"]
    facts["store"]["generation"] = f"{prefix}/generations/1"
    for fix in (of_an_empty_store, shown(diagnose(facts)[0]).fix):
        assert "gpu_system_wide=false" in shlex.split(fix)
        assert fix.endswith(f" && . {shlex.quote(f'{prefix}/current/env.sh')}")


@pytest.mark.parametrize(
    ("manager", "fix"),
    [("apt-get", "sudo apt-get install libgomp1"), ("dnf", "sudo dnf install 'libgomp.so.1()(64bit)'"), ("apk", None)],
)
def test_the_package_manager_is_the_hosts(host, manager, fix):
    host.write({f"/usr/bin/{manager}": "", "/srv/app.so": needing("app.so", ["libgomp.so.1"])})
    assert host.problem("library-missing", binaries=["/srv/app.so"]).fix == fix


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"/usr/bin/conda": "", "/usr/bin/micromamba": ""}, "conda"),
        ({"/usr/bin/mamba": ""}, "mamba"),
        ({"/usr/bin/micromamba": ""}, "micromamba"),
        ({"/opt/forge/bin/mamba": ""}, "/opt/forge/bin/mamba"),
        (
            {
                "/tools/bin/micromamba": "",
                "/opt/forge/envs/a/conda-meta/history": "# cmd: /tools/bin/micromamba create",
            },
            "/tools/bin/micromamba",
        ),
    ],
)
def test_conda_is_called_by_the_name_that_it_has_there(host, files, program):
    prefix = "/opt/forge/envs/a"
    record = '{"files": ["lib/libcudnn.so.9.1.0"]}'
    files_of_conda = {"conda-meta/history": "", "conda-meta/cudnn-9.1.0.70-0.json": record, **cudnn("9.1.0.70")}
    host.write({**venv(tensorflow("2.18.0", "9.3.0.75"), cuda_wheels()), **files_of_conda}, prefix)
    host.path(f"{prefix}/pyvenv.cfg").unlink()
    host.write({"/root/.bashrc": f"export LD_LIBRARY_PATH={prefix}/lib\n", **files})
    assert printed(host, environments=[prefix]) == [f"{program} install --prefix {prefix} cudnn=9.3"]


def test_onnx_runtime_for_the_cpu_is_left_alone_beside_a_framework_for_the_gpu(host):
    host.gpu()
    host.write(venv(distribution("onnxruntime", "1.20.0", {})), VENV)
    host.problem("cpu-build", "warning", env={})
    host.write(venv(torch("2.5.1", "9.1.0.70"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    assert host.problems(env={}) == []
