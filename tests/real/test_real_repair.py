"""repair.yml on real TensorFlow 2.18 and torch 2.5.1. `make test-real`"""

from lab import real
from lab.environments import environment, host_with
from lab.playbooks import Controller

LOAD = {
    "torch": "import torch; version = torch.backends.cudnn.version()",
    "tensorflow": "import ctypes, tensorflow as tf; "
    "version = ctypes.CDLL(tf.sysconfig.get_lib() + '/libtensorflow_framework.so.2').cudnnGetVersion()",
}
SAY = "print(version, *{line.split()[-1].rpartition('/')[0] for line in open('/proc/self/maps') if 'libcudnn' in line})"


def test_both_frameworks_get_one_cudnn_and_a_rollback_returns_the_old(tmp_path):
    venv = environment("tf-torch")
    folder = next(venv.glob("lib/*/site-packages/nvidia/cudnn/lib"))
    with host_with("tf-torch") as host:

        def answers():
            return [host.sh(f'{venv}/bin/python -B -c "{program}; {SAY}"') for program in LOAD.values()]

        controller = Controller(tmp_path, {"gpu01": host.variables}, gpu_environments=str(venv), gpu_discover=False)
        wheel = real.wheel("nvidia-cudnn-cu12==9.3.0.75")
        (controller.wheels / wheel.name).symlink_to(wheel)
        assert "cudnn-older-than-build" not in controller.play("playbooks/repair.yml").ok().findings()
        assert answers() == [f"90300 {folder}"] * 2
        assert "nvidia-cudnn-cu12==9.3.0.75" in host.sh(f"{venv}/bin/pip freeze")
        controller.play("playbooks/rollback.yml").ok()
        assert answers() == [f"90100 {folder}"] * 2
