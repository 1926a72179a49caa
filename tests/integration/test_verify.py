"""verify.yml and the checks after an install, over SSH, with doubles of the GPU and the libraries."""

import json

from lab import doubles, gpu


def publish(mirror, version, **fault):
    mirror.add_cudnn(version, doubles.tarball(gpu.library("cudnn", version, **fault)))


def plug_in(host, **options):
    host.put("/usr/local", doubles.tar(gpu.driver(**options)))
    host.sh("ldconfig")


def test_a_host_with_no_gpu_is_never_verified(remote):
    assert remote.play(gpu_components="cudnn==9.3").ok().host["verdict"] == "installed, GPU checks skipped"
    error = remote.play("playbooks/verify.yml", gpu_verify_require_gpu=True).error()
    assert "this host has no GPU, and gpu_verify_require_gpu is set" in error


def test_only_a_failure_that_the_install_caused_takes_it_back(remote, host, mirror):
    plug_in(host, gpus=2)
    publish(mirror, "9.4.0.58")
    publish(mirror, "9.5.0.50", fault_in="cudnnConvolutionBackwardData", fault=6)
    publish(mirror, "9.6.0.74")
    assert remote.play(gpu_components="cudnn==9.4").ok().host["verdict"].startswith("verified")

    run = remote.play(gpu_components="cudnn==9.5")
    assert "CUDNN_STATUS_ARCH_MISMATCH" in run.error()
    assert run.findings() == ["gpu-unsupported"]
    assert run.host["versions"]["cudnn"] == ["9.4.0"]

    plug_in(host, gpus=2, fault_in="cuLaunchKernel", fault="WRONG", on=1)
    run = remote.play(gpu_components="cudnn==9.6")
    assert (run.checks("failed"), run.host["versions"]["cudnn"]) == (["GPU 1"], ["9.6.0"])
    assert run.status != 0


def test_commands_and_mnist_on_request(remote, host, mirror):
    plug_in(host)
    host.put("/usr/local", doubles.tar({**gpu.library("cudnn", "9.3.0"), "include/cudnn.h": b""}))
    host.sh("ldconfig")
    manifest = mirror.root / "cudnn/redist/redistrib_9.3.0.json"
    mirror.add("cudnn", "9.3.0", "cudnn_samples", "9.3.0.75", doubles.tarball({"README": b""}))
    assert "cudnn_samples" in json.loads(manifest.read_text())
    remote.variables["gpu_verify_commands"] = [
        "true",
        {"name": "who", "cmd": "id -un", "output": "alice", "user": "alice"},
    ]
    run = remote.play("playbooks/verify.yml", gpu_verify_mnist=True).ok()
    assert run.checks("passed") == ["load cudnn 9.3.0", "GPU 0", "compute cudnn 9.3.0 on GPU 0", "true", "who"]
    assert "mnistCUDNN: it cannot be built without make" in run.output
    assert len(mirror.requests("cudnn_samples-linux-x86_64-9.3.0.75-archive.tar.xz")) == 1
    assert host.sh("find /tmp /root/.ansible -type f") == ""
