"""What a plan would break, lock files, and repair.yml."""

import json
import subprocess

import pytest

from lab import doubles, installer, venvs
from lab.venvs import SITE, cuda_wheels, cudnn, cudnn_wheel, put_environment, torch

VENV = "/srv/venv"
FILES = f"cd {VENV} && find . -path ./.gpufleet-repair -prune -o -type f -printf '%p %u %s\\n' | sort"


@pytest.fixture(autouse=True)
def _only_reading(request):
    """The doubles of frameworks cannot run. test_managers.py has repairs that run their packages."""
    if "remote" in request.fixturenames:
        request.getfixturevalue("remote").variables["gpu_verify_frameworks"] = False


def put_shadowed_tensorflow(host):
    frameworks = torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75")
    put_environment(host, VENV, *frameworks, cuda_wheels(), cudnn_wheel("9.1.0.70"))


def test_a_plan_that_would_mix_two_cudnns_is_refused_before_the_install(remote, host, mirror):
    wheel = cudnn_wheel("9.20.0.48", mentions=["engines_tensor_ir"])
    put_environment(host, VENV, torch("2.12.0", "9.20.0.48"), cuda_wheels(), wheel)
    mirror.add_cudnn("9.23.0.39", doubles.tarball(cudnn("9.23.0.39", ["engines_tensor_ir"])))
    before = host.snapshot()
    for options in (["--check"], []):
        error = remote.play("gpu.yml", *options, gpu_components="cudnn==9.23").error()
        assert f"torch 2.12.0 in {VENV} would take parts of cudnn from 9.20.0 and 9.23.0" in error
    assert (host.snapshot(), mirror.requests(".tar.xz")) == (before, [])
    # The forecast was right.
    assert "mixed-install" in remote.play(gpu_components="cudnn==9.23", gpu_allow_breakage=True).ok().findings()


def test_a_removal_that_would_break_a_framework_is_refused(remote, host):
    put_environment(host, VENV, venvs.tensorflow("2.18.0", "9.3.0.75"), cuda_wheels())
    assert remote.play(gpu_frameworks="tensorflow").ok().host["status"] == "ok"
    assert "needs libcudnn.so.9" in remote.play(gpu_components="cudnn", gpu_state="absent").error()
    assert remote.play(gpu_frameworks="tensorflow", gpu_state="absent").ok().host["facts"]["store"]["builds"] == []


def test_a_shadowed_cudnn_is_repaired_as_its_owner_and_rolled_back(remote, host):
    put_shadowed_tensorflow(host)
    doubles.write_wheel(remote.wheels, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75"))
    in_vain = remote.play(gpu_components="cudnn==9.3").ok()
    assert f"gpufleet.cuda.repair --limit=gpu01 -e gpu_environments={VENV}" in " ".join(in_vain.host["notes"])

    before, remote.variables["gpu_environments"] = host.sh(FILES), VENV
    checked = remote.play("playbooks/repair.yml", "--check").ok()
    assert checked.host["changes"] == [f"install nvidia-cudnn-cu12==9.3.0.75 in {VENV}"]
    job = f"python3 -c 'import ctypes; ctypes.CDLL(\"{VENV}/{SITE}/nvidia/cudnn/lib/libcudnn.so.9\"); print(); input()'"
    with subprocess.Popen(
        host.ssh(f"PYTHONUNBUFFERED=1 {job}"), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as running:
        running.stdout.readline()
        assert "gpu_when_busy" in remote.play("playbooks/repair.yml").error()
        running.communicate(b"\n")
    assert host.sh(FILES) == before

    run = remote.play("playbooks/repair.yml").ok()
    assert run.findings() == ["bundled-libraries"]
    assert "overrides the pin ==9.1.0.70 of torch 2.5.1" in run.output
    assert host.sh(f"find {VENV} ! -user alice") == ""

    environments = remote.variables.pop("gpu_environments")
    undone = remote.play("playbooks/rollback.yml").ok()
    remote.variables["gpu_environments"] = environments
    assert "Nothing to roll back" not in undone.output
    assert host.sh(FILES) == before
    assert len(undone.host["facts"]["store"]["builds"]) == 1
    assert remote.play("playbooks/rollback.yml").ok().changed == 0


def test_a_repair_that_is_worse_undoes_itself(remote, host):
    put_shadowed_tensorflow(host)
    doubles.write_wheel(remote.wheels, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75", mentions=["cnn"]))
    before = host.sh(FILES)
    assert "It was rolled back" in remote.play("playbooks/repair.yml", gpu_environments=VENV).error()
    assert host.sh(FILES) == before
    assert host.sh(f"ls -A {VENV}").split() == ["bin", "lib", "pyvenv.cfg"]


def test_clobbered_and_unreachable_wheels_and_only_where_named(remote, host):
    nccl = {"lib/libnccl.so.2": doubles.shared_object("libnccl.so.2")}
    clobbering = [venvs.wheel(f"nccl-cu{major}", "2.21.5", "nccl", nccl) for major in (11, 12)]
    for path in (VENV, "/srv/other"):
        put_environment(host, path, venvs.ctranslate2("4.5.0", 9), cuda_wheels(), cudnn_wheel("9.1.0.70"), *clobbering)
    doubles.write_wheel(remote.wheels, "nvidia-nccl-cu12", "2.21.5", doubles.chain("libnccl", "2.21.5", *nccl.values()))
    findings = remote.play("playbooks/repair.yml", gpu_environments=VENV).ok().host["findings"]
    assert sorted((item["subject"], item["id"]) for item in findings if item["severity"] != "info") == [
        ("/srv/other", "library-unreachable"),
        ("/srv/other", "wheel-clobbered"),
    ]
    assert "nvidia/cudnn/lib" in host.sh(f". {VENV}/bin/activate; echo $LD_LIBRARY_PATH")


def test_a_lock_file_gives_a_reimaged_node_the_same_builds(local, mirror, tmp_path):
    local.variables.update(gpu_lock_file=str(tmp_path / "gpu.lock"), gpu_components="cudnn,cublas", gpu_verify=False)
    wheel = doubles.write_wheel(
        local.wheels, "nvidia-cublas-cu12", "12.4.5.8", doubles.math_library("cublas", "12.4.5.8")
    )
    first = local.play().ok().host["facts"]["store"]["builds"]
    (target,) = json.loads((tmp_path / "gpu.lock").read_text())["targets"].values()
    assert [len(build["sha256"]) for build in target["builds"]] == [64, 64]

    mirror.add_cudnn("9.5.0.50", doubles.tarball(doubles.cudnn("9.5.0.50")))
    doubles.write_wheel(local.wheels, "nvidia-cublas-cu12", "12.6.4.1", doubles.math_library("cublas", "12.6.4.1"))
    assert local.play(gpu_prefix=tmp_path / "second").ok().host["facts"]["store"]["builds"] == first

    wheel.write_bytes(wheel.read_bytes() + b"altered")
    assert "Wrong checksum" in local.play(gpu_prefix=tmp_path / "third", gpu_cache_dir=tmp_path / "empty").error()


def test_wheels_for_the_environments_own_python_are_repaired_with_what_they_need(remote, host):
    def trainer(version, *requires):
        return venvs.distribution("trainer", version, {"trainer/__init__.py": ""}, requires)

    def vision(python):
        return venvs.distribution("torchvision", "0.20.1", {"torchvision/python": python}, ["torch==2.5.1"])

    old_vision = {"torchvision/_C.so": doubles.needing("_C.so", ["libc10.so"])}
    packages = [venvs.distribution("torchvision", "0.19.0", old_vision, ["torch==2.4.0"]), trainer("3", "torch>=2.9")]
    packages += [
        torch("2.5.1", "9.1.0.70"),
        cuda_wheels(),
        cudnn_wheel("9.1.0.70"),
        venvs.distribution("kept", "1", {}),
    ]
    put_environment(host, VENV, *packages)
    host.sh(f"mv {VENV}/lib/python3.11 {VENV}/lib/python3.9")
    for python in ("cp39", "cp311"):
        installer.publish(remote.wheels, vision(python), f"{python}-{python}-manylinux2014_x86_64")
    needs = "torch>=2", "kept", "added[more]; python_version < '3.10'", "absent; python_version >= '3.10'"
    others = [("kept", "2", []), ("added", "1", ["extra; extra == 'more'"]), ("extra", "1", [])]
    for files in (
        trainer("2", "torch>=2.8"),
        trainer("1", *needs),
        *(venvs.distribution(n, v, {}, r) for n, v, r in others),
    ):
        installer.publish(remote.wheels, files)
    before, remote.variables["gpu_environments"] = host.sh(FILES), VENV

    run = remote.play("playbooks/repair.yml").ok()

    installed = {change.split()[1] for change in run.host["changes"]}
    assert installed == {"torchvision==0.20.1", "trainer==1", "added==1", "extra==1"}
    assert host.sh(f"cat {VENV}/lib/*/site-packages/torchvision/python") == "cp39"
    assert run.findings() == ["bundled-libraries"]
    remote.play("playbooks/rollback.yml").ok()
    assert host.sh(FILES) == before
