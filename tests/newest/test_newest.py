"""The newest release that pip offers of each framework and of each component. `make test-newest`

A failure here means that a release has changed something, and that the tables must follow it.
"""

import contextlib
import os
import shutil
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils import _versions
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge import compatibility
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.tables import components, table
from lab import doubles, hosts, newest, processes
from lab.cache import run
from lab.playbooks import LOCAL, Controller

CUDA = _versions.major(compatibility.last_known("cuda"))
WITH_A_WHEEL = [name for name, it in components().items() if it.wheel_project(CUDA) and not it.part]


@contextlib.contextmanager
def controller_of(variables, folder, **settings):
    """It takes wheels from the package index, and has an empty mirror. Its downloads go with it."""
    (folder / "mirror").mkdir()
    sources = {"gpu_source": "wheel", "gpu_mirror_url": (folder / "mirror").as_uri(), "gpu_discover": False}
    controller = Controller(folder, {"gpu01": variables}, **sources, **settings)
    pips = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    controller.environment = {
        name: it for name, it in controller.environment.items() if not name.startswith("PIP_")
    } | pips
    try:
        yield controller
    finally:
        shutil.rmtree(folder)


def test_every_framework_is_tried():
    assert newest.REQUIREMENTS.keys() == table("builds").keys()


@pytest.mark.parametrize("name", newest.REQUIREMENTS)
def test_a_framework_is_read_and_gets_all_that_it_opens_from_the_plan(name, tmp_path):
    prefix = newest.environment(name)
    with (
        hosts.started("debian12", borrowed=[prefix, newest.python()]) as host,
        controller_of(host.variables, tmp_path, gpu_environments=[str(prefix)]) as controller,
    ):
        installed = controller.play(gpu_frameworks=name).ok()
        plan = {step["component"]: step["version"] for step in installed.host["plan"]}
        if name == "onnxruntime":  # it links the driver's library, which no plan brings
            host.write("/usr/lib/libcuda.so.1", driver_double(host, prefix))
            installed = controller.play("playbooks/audit.yml").ok()
        (framework,) = [it for it in installed.host["facts"]["environments"][0]["frameworks"] if it["name"] == name]
        print(f"{name} {framework['version']} {framework['built_with']} {framework['architectures']}: {plan}")

        assert (framework["built_for"], framework["unread"]) == ("cuda", [])
        assert framework["architectures"]
        assert {soname for soname, load in framework["loads"].items() if not load["path"]} <= {"libcuda.so.1"}
        processes.assert_predicted(host, prefix, framework, {})
        assert [it["message"] for it in installed.host["findings"] if it["severity"] == "error"] == []


def driver_double(host, prefix):
    """With every function that ONNX Runtime and cuDNN name. Each says that there is no device."""
    provider = f"{prefix}/lib/*/site-packages/onnxruntime/capi/*_cuda.so"
    users = f"{provider} /opt/gpufleet/current/lib64/libcudnn_engines_runtime_compiled.so.9"
    functions = sorted(set(host.sh(rf"grep -ahoE '\bcu[A-Z]\w+' {users}").split()))
    return doubles.shared_object("libcuda.so.1", "".join(f"int {name}(void) {{ return 100; }}" for name in functions))


def test_tensorflow_without_cudnn_is_an_error_and_is_planned_one_that_is_new_enough(tmp_path):
    prefix = newest.environment("tensorflow")
    with (
        hosts.started("debian12", borrowed=[prefix, newest.python()]) as host,
        controller_of(host.variables, tmp_path, gpu_environments=[str(prefix)]) as controller,
    ):
        # With no sign of NVIDIA's at all, the host would be taken to be meant for the CPU.
        host.write("/usr/local/cuda-12.5/version.json", '{"cuda": {"version": "12.5.1"}}')
        audited = controller.play("playbooks/audit.yml").ok().host
        planned = controller.play("gpu.yml", "--check", gpu_frameworks="tensorflow").ok().host

    assert any(it["severity"] == "error" and "libcudnn.so.9" in it["message"] for it in audited["findings"])
    (cudnn,) = [step["version"] for step in planned["plan"] if step["component"] == "cudnn"]
    print(f"tensorflow {audited['facts']['environments'][0]['frameworks'][0]['version']} is planned cuDNN {cudnn}")
    assert _versions.parse(cudnn) >= (9, 10)


@pytest.mark.parametrize("name", WITH_A_WHEEL)
def test_the_newest_wheel_of_a_component_installs_and_verifies(name, tmp_path):
    listing = run(sys.executable, "-m", "pip", "index", "versions", components()[name].wheel_project(CUDA))
    version = listing.partition("(")[2].partition(")")[0]
    private = {"gpu_prefix": str(tmp_path / "store"), "gpu_system_wide": False, "gpu_cuda": CUDA}
    with controller_of(LOCAL, tmp_path, **private) as controller:
        installed = controller.play(gpu_components=f"{name}=={version}").ok()

    print(f"{name} {version}: passed {installed.checks('passed')}")
    assert version in [step["version"] for step in installed.host["plan"] if step["component"] == name]
    assert installed.checks("passed")
    assert installed.checks("failed") == []
