"""repair.yml on real TensorFlow, torch and torchvision. `make test-real`"""

import subprocess
import sys

from lab import real
from lab.cache import run
from lab.environments import environment, host_with, install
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


def test_a_torchvision_for_another_torch_is_replaced_and_a_rollback_returns_it(tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install(venv, "torch==2.14.1", "numpy", "pillow")
    install(venv, "--no-deps", "torchvision==0.24.1")
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_become": False}
    variables = {"gpu_discover": False, "gpu_system_wide": False, "gpu_prefix": str(tmp_path / "store")}
    controller = Controller(tmp_path, {"gpu01": local}, gpu_environments=str(venv), **variables)
    for version in ("0.29.1", "0.24.1"):
        run(
            sys.executable, "-m", "pip", "download", "--no-deps", "--dest", controller.wheels, f"torchvision=={version}"
        )

    def state():
        program = "import torch, torchvision; torchvision.ops.nms(torch.rand(2, 4), torch.rand(2), 0.5)"
        works = subprocess.run([venv / "bin/python", "-c", program], env={}, capture_output=True, check=False)
        return works.returncode == 0, [path.name for path in venv.glob("lib/*/site-packages/torchvision-*")]

    assert state() == (False, ["torchvision-0.24.1.dist-info"])
    assert "extension-mismatch" not in controller.play("playbooks/repair.yml").ok().findings()
    assert state() == (True, ["torchvision-0.29.1.dist-info"])
    assert "extension-mismatch" in controller.play("playbooks/rollback.yml").ok().findings()
    assert state() == (False, ["torchvision-0.24.1.dist-info"])
    run("rm", "-r", venv)
