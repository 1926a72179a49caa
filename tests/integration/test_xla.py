"""NVIDIA's real ptxas and libdevice, installed where XLA looks with no variable set."""

import pytest

from lab import doubles, gpu, real, venvs

LIBDEVICE = "/usr/local/cuda/nvvm/libdevice/libdevice.10.bc"
KERNEL = r".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry nothing() { ret; }\n"
OUTSIDE = "find /usr/local -printf '%p %l\\n' | sort"
TOOLKITS = {
    "none": "true",
    "runtime only": "mkdir -p /usr/local/cuda-12.4/lib64 && ln -s cuda-12.4 /usr/local/cuda",
    "with its own ptxas": "mkdir -p /usr/local/cuda/bin && echo theirs > /usr/local/cuda/bin/ptxas",
}


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_usr_local_cuda_gets_what_it_lacks_and_never_moves(remote, host, mirror, toolkit):
    mirror.add("cuda", "12.5.1", "cuda_nvcc", "12.5.82", real.tarball("nvidia-cuda-nvcc-cu12==12.5.82"))
    host.sh(TOOLKITS[toolkit])
    before = host.sh(OUTSIDE)

    assert "load ptxas 12.5.82" in remote.play(gpu_components="ptxas").ok().checks("passed")
    assert set(before.splitlines()) < set(host.sh(OUTSIDE).splitlines())
    assert host.sh(f"su alice -c 'head -c 2 {LIBDEVICE}'") == "BC"
    if toolkit == "with its own ptxas":
        assert host.sh("cat /usr/local/cuda/bin/ptxas").strip() == "theirs"
    else:
        host.sh(f"cd /tmp && printf '{KERNEL}' > a.ptx && su alice -c '/usr/local/cuda/bin/ptxas -arch sm_80 a.ptx'")
    if toolkit == "none":
        assert remote.play(gpu_components="ptxas").ok().changed == 0

    remote.play(gpu_components="ptxas", gpu_state="absent").ok()
    assert host.sh(OUTSIDE) == before


def test_a_host_built_from_the_plan_audits_clean(remote, host, mirror):
    """With doubles of the GPU and of TensorFlow."""
    mirror.add("cuda", "12.5.1", "cuda_nvcc", "12.5.82", real.tarball("nvidia-cuda-nvcc-cu12==12.5.82"))
    host.put("/usr/local", doubles.tar(gpu.driver()))
    host.sh("ldconfig")
    wheels = venvs.cuda_wheels(), venvs.cudnn_wheel("9.3.0.75")
    venvs.put_environment(host, "/srv/venv", venvs.tensorflow("2.18.0", "9.3.0.75"), *wheels)
    assert "jit-incomplete" in remote.play("playbooks/audit.yml").findings()
    assert "jit-incomplete" not in remote.play(gpu_frameworks="tensorflow", gpu_dependencies=True).ok().findings()
