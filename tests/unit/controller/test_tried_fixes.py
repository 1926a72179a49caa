"""Fixes are tried before they are offered: on the model, and against a package index where one can be asked."""

import json
import shlex
import socket

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.python_index import (
    IndexSettings,
    PythonIndex,
    Target,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.diagnose import diagnose
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab import doubles, installer, venvs
from lab.cases import shown
from lab.doubles import needing, shared_object
from lab.index import Index
from lab.venvs import SITE, VENV, cuda_wheels, cudnn_wheel, distribution, tensorflow, torch, venv

PIP = f"{VENV}/bin/pip"
CUDNN = {"nvidia/cudnn/lib/libcudnn.so.9": ""}


@pytest.fixture
def index(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("index")).served() as served:
        yield served


@pytest.fixture
def asking(host, index, tmp_path_factory):
    """The problems of the host's venv, with fixes that were held against the index."""

    def problems(url=None):
        settings, cache = IndexSettings(index=url or index.url), RunCache(tmp_path_factory.mktemp("run"))
        its = PythonIndex(Target("3.11", "x86_64", "2.36"), settings, cache, timeout=2)
        return [shown(it) for it in diagnose(host.facts(env={}), lambda _: its) if it.severity != "info"]

    return problems


def notes(finding):
    return [text for text in finding.evidence if text.startswith(("note", "no fix"))]


def torch_with_ops(version="2.5.1", cuda="12.4", cudnn="9.1.0.70"):
    files = {"torch/lib/libc10.so": shared_object("libc10.so")}
    files["torch/_C.cpython-311-x86_64-linux-gnu.so"] = needing("_C.so", ["libc10.so"], "", "-Wl,-rpath,$ORIGIN/lib")
    return {**torch(version, cudnn, cuda), **files, **cuda_wheels(), **cudnn_wheel(cudnn)}


def ops(name, version, *requires):
    return distribution(name, version, {f"{name}/_C.so": needing("op.so", ["libc10.so"])}, requires)


def bitsandbytes_files(*cudas):
    return {f"bitsandbytes/libbitsandbytes_cuda{it}.so": needing("b.so", [f"libcudart.so.{it[:2]}"]) for it in cudas}


def test_an_open_request_becomes_a_release_that_exists(host, index, asking):
    host.write(venv(venvs.jax("0.6.0", "9.8"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    for version in ("9.8.0.87", "9.9.0.52"):
        index.add("nvidia-cudnn-cu12", version, files=CUDNN)
    (finding,) = asking()
    assert (finding.fix, notes(finding)) == (f"{PIP} install --no-deps nvidia-cudnn-cu12==9.8.0.87", [])


def test_a_release_that_the_index_lacks_is_not_offered(host, index, asking):
    host.write(venv(tensorflow("2.18.0", "9.3.0.75"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    index.add("nvidia-cudnn-cu12", "9.1.0.70", files=CUDNN)
    (finding,) = asking()
    assert finding.fix is None
    assert "has no wheel of nvidia-cudnn-cu12==9.3.0.75" in notes(finding)[0]


def test_a_wheel_without_the_library_is_passed_over(host, index, asking):
    host.system_wide({f"lib/{name}": shared_object(name) for name in ("libcublas.so.12", "libcublasLt.so.12")})
    host.write(venv(venvs.ctranslate2("4.5.0", 9)), VENV)
    index.add("nvidia-cudnn-cu12", "9.99", files={"nvidia/cudnn/README": "a placeholder"})
    index.add("nvidia-cudnn-cu12", "9.5.1.17", files=CUDNN)
    assert asking()[0].fix.startswith(f"{PIP} install --no-deps nvidia-cudnn-cu12==9.5.1.17 && export ")


def test_the_newest_release_that_has_the_missing_file_and_accepts_the_framework_is_taken(host, index, asking):
    old = distribution("bitsandbytes", "0.42.0", bitsandbytes_files("118", "121"), ["torch>=2"])
    host.write(venv(torch_with_ops(), old), VENV)
    index.add("bitsandbytes", "0.43.0", ["torch>=2"], bitsandbytes_files("118", "124"))
    index.add("bitsandbytes", "0.44.0", ["torch>=2"], bitsandbytes_files("118", "126"))
    index.add("bitsandbytes", "0.45.0", ["torch>=2.9"], bitsandbytes_files("124", "126"))
    index.add("torch", "2.9.1")
    assert [it.fix for it in asking()] == [f"{PIP} install bitsandbytes==0.43.0 torch==2.5.1"]


def test_a_release_that_breaks_what_another_package_requires_is_not_offered(host, index, asking):
    others = distribution("numpy", "1.26.4", {}), distribution("legacy", "1", {}, ["numpy<2"])
    host.write(venv(torch_with_ops(), distribution("trainer", "1", {}, ["torch>=2.9"]), *others), VENV)
    index.add("numpy", "2.1.0")
    index.add("trainer", "2", ["torch>=2", "numpy>=2"])
    (finding,) = asking()
    assert (finding.fix, notes(finding)) == (None, ["no fix it takes numpy 2.1.0, and legacy 1 requires numpy<2"])
    index.add("trainer", "0.9", ["torch>=2", "numpy"])
    assert asking()[0].fix == f"{PIP} install trainer==0.9 torch==2.5.1"


def test_a_fix_says_so_where_the_index_does_not_answer(host, asking):
    host.write(venv(tensorflow("2.18.0", "9.3.0.75"), cuda_wheels(), cudnn_wheel("9.1.0.70")), VENV)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (finding,) = asking(f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
    assert finding.fix.endswith("nvidia-cudnn-cu12==9.3.0.75")
    assert notes(finding) == [
        "note   the fix was not tried against real releases, since the package index could not be reached"
    ]


@pytest.mark.parametrize("how", ["local version", "URL"])
def test_a_package_from_elsewhere_is_never_looked_up_on_the_public_index(host, index, asking, how):
    private = ops("inhouse", "1.0+abc" if how == "local version" else "1.0", "torch==2.4.0")
    if how == "URL":
        private["inhouse-1.0.dist-info/direct_url.json"] = json.dumps(
            {"url": "https://example.org/a.whl", "archive_info": {}}
        )
    host.write(venv(torch_with_ops(), private), VENV)
    index.add("inhouse", "99")
    (finding,) = asking()
    assert finding.fix is None
    assert notes(finding)[0].endswith("so take the one that fits from the same place")
    assert index.requests == []


def test_a_torch_from_its_makers_index_stays_on_it(host):
    host.gpu(driver="570.124.06", capability="12.0")
    host.write(venv(torch_with_ops("2.5.1+cu124")), VENV)
    assert host.problem("gpu-unsupported", "warning").fix.endswith("/whl/cu128 'torch==2.10.*'")


def test_another_build_of_the_same_release_comes_before_an_older_release(host):
    host.gpu(driver="550.54.15")
    host.write(venv(torch_with_ops("2.14.1", "13.0", "9.24.0.43")), VENV)
    assert host.problem("driver-too-old").fix.endswith("/whl/cu126 torch==2.14.1+cu126")


def test_the_wheel_that_has_just_failed_is_not_offered_again(host):
    missing = venvs.using("op.so", "_ZN3c104gone", shared_object("libc10.so", "int _ZN3c104gone;"))
    host.write(
        venv(torch_with_ops(), distribution("torchvision", "0.20.1", {"torchvision/_C.so": missing}, ["torch"])), VENV
    )
    finding = host.problem("extension-mismatch")
    assert (finding.fix, notes(finding)) == (None, ["no fix with torchvision==0.20.1, nothing would change"])


def test_beside_condas_torch_a_companion_comes_from_conda(host):
    missing = venvs.using("op.so", "_ZN3c104gone", shared_object("libc10.so", "int _ZN3c104gone;"))
    files = venv(torch_with_ops(), distribution("torchvision", "0.20.1", {"torchvision/_C.so": missing}, ["torch"]))
    del files["pyvenv.cfg"]
    host.write({**files, "conda-meta/history": "", "conda-meta/pytorch-2.5.1-cuda_0.json": "{}"}, VENV)
    fix = host.problem("extension-mismatch", env={}).fix
    assert fix == f"{PIP} uninstall --yes torchvision && conda install --prefix {VENV} torchvision pytorch=2.5"


def with_two_cudas(host, *others):
    """The wheel for CUDA 12 was installed last."""
    for_13 = venvs.wheel("cudnn-cu13", "9.24.0.43", "cudnn", doubles.as_in_a_wheel(doubles.cudnn("9.24.0.43")))
    torch_13 = distribution(
        "torch", "2.14.1", {"torch/version.py": "cuda = '13.0'\n"}, ["nvidia-cudnn-cu13==9.24.0.43"]
    )
    for_12 = cudnn_wheel("9.8.0.87")
    host.write(venv(torch_13, *others, cuda_wheels(), for_13, for_12), VENV)
    return next(it for it in host.problems() if it.id == "wheel-clobbered")


def test_frameworks_that_need_the_same_files_are_told_that_they_cannot_share(host):
    finding = with_two_cudas(host, tensorflow("2.18.0", "9.3.0.75"))
    assert finding.fix is None
    assert "They cannot share an environment" in notes(finding)[0]


def test_the_framework_that_fewer_agree_with_is_the_one_to_move_out(host):
    host.gpu(driver="580.65.06")
    plugin = distribution("jax-cuda13-plugin", "0.10.2", {}, ["nvidia-cudnn-cu13>=9.12 ; extra == 'with-cuda'"])
    finding = with_two_cudas(host, plugin, tensorflow("2.18.0", "9.3.0.75"))
    assert finding.fix is None
    assert notes(finding)[0].endswith("so give TensorFlow 2.18.0 another one")


def test_any_package_that_lacks_a_library_gets_its_wheel(host):
    opener = distribution(
        "solver",
        "1.0",
        {"solver/_core.cpython-311-x86_64-linux-gnu.so": needing("c.so", ["libcusparse.so.12", "libcudart.so.12"])},
    )
    host.gpu()
    host.write(venv(opener), VENV)
    install, variable = host.problem("library-missing").fix.split(" && ")
    assert set(shlex.split(install)[2:]) == {"nvidia-cusparse-cu12==12.*", "nvidia-cuda-runtime-cu12==12.*"}
    wheels = [
        venvs.wheel(
            "cusparse-cu12", "12.5.10.65", "cusparse", {"lib/libcusparse.so.12": shared_object("libcusparse.so.12")}
        ),
        venvs.wheel(
            "cuda-runtime-cu12", "12.9.79", "cuda_runtime", {"lib/libcudart.so.12": shared_object("libcudart.so.12")}
        ),
    ]
    installer.paste(host, [install], *wheels)
    path = host.paste(variable)["LD_LIBRARY_PATH"]
    assert f"{VENV}/{SITE}/nvidia/cusparse/lib" in path.split(":")
    assert host.problems(env={"LD_LIBRARY_PATH": path}) == []


def test_a_wheel_for_another_cuda_is_swapped_and_not_given_its_own_libraries(host):
    stranger = {"lib/libcusolver.so.11": needing("libcusolver.so.11", ["libcublas.so.11"])}
    others = {name: it for name, it in cuda_wheels().items() if "cusolver" not in name}
    wheels = others, cudnn_wheel("9.3.0.75"), venvs.wheel("cusolver-cu11", "11.4.1.48", "cusolver", stranger)
    host.write(venv(tensorflow("2.18.0", "9.3.0.75"), *wheels), VENV)
    fix = host.problem("library-missing").fix
    assert fix.startswith(f"{PIP} uninstall --yes nvidia-cusolver-cu11 && ")
    right = venvs.wheel(
        "cusolver-cu12", "11.6.3.83", "cusolver", {"lib/libcusolver.so.11": shared_object("libcusolver.so.11")}
    )
    installer.paste(host, [fix], right)
    assert host.problems() == []


def test_nor_is_such_a_package_looked_up_as_a_dependency(host, index, asking):
    host.write(
        venv(torch_with_ops(), distribution("trainer", "1", {}, ["torch>=2.9"]), distribution("inhouse", "1+abc", {})),
        VENV,
    )
    index.add("trainer", "2", ["torch>=2", "inhouse>=2"])
    index.add("inhouse", "99")
    (finding,) = asking()
    assert finding.fix is None
    assert notes(finding)[0].endswith("but the installed inhouse is not the index's build")
    assert not [it for it in index.requests if "inhouse" in it]


@pytest.mark.parametrize(
    ("present", "fix"),
    [
        ({}, "'nvidia-cufile==1.15.*'"),
        (distribution("nvidia-cufile", "0.0.0a0", {"nvidia/empty.py": ""}), "'nvidia-cufile==1.15.*'"),
        (distribution("nvidia-cufile", "1.15.1", {"nvidia/empty.py": ""}), "--force-reinstall nvidia-cufile==1.15.1"),
    ],
)
def test_a_library_that_the_tables_lack_gets_the_wheel_that_is_required(host, present, fix):
    files = {"reader/_io.so": needing("_io.so", ["libcudart.so.12", "libcufile.so.0"])}
    extras = ['nvidia-cufile==1.15.*; extra == "cufile"', 'nvidia-cufile-extra==1; extra == "other"']
    toolkit = distribution("cuda-toolkit", "12.4", {}, extras)
    host.write(venv(distribution("reader", "1", files, ["cuda-toolkit[cufile]==12.4"]), toolkit, present), VENV)
    host.system_wide({"lib/libcudart.so.12": shared_object("libcudart.so.12")})

    assert host.problem("library-missing").fix == f"{VENV}/bin/pip install --no-deps {fix}"
