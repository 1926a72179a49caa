"""Molecule's hosts and mirror. One process owns them all, so ending it ends everything."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import apt, hosts, real, venvs
from .mirror import Mirror

CUDNN = ("8.9.7.29", "9.1.0.70", "9.3.0.75")
CUDA_12_4_1 = {"libcublas": "nvidia-cublas-cu12==12.4.5.8", "cuda_nvrtc": "nvidia-cuda-nvrtc-cu12==12.4.127"}
ENVIRONMENT = "/data/venv"  # of doubles, with a cuDNN that is too old. Jobs see it only when it is named


def up(folder, systems):
    folder = Path(folder)
    down(folder)
    folder.mkdir(parents=True)
    with open(folder / "log", "w") as log:
        command = [sys.executable, "-m", "lab", "serve", str(folder), *systems]
        owner = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    (folder / "pid").write_text(str(owner.pid))
    while not (folder / "fleet.json").exists():
        if owner.poll() is not None:
            sys.exit((folder / "log").read_text())
        time.sleep(0.2)
    print((folder / "fleet.json").read_text())


def down(folder):
    folder = Path(folder)
    with contextlib.suppress(FileNotFoundError):
        pid = int((folder / "pid").read_text())
        # The id may have gone to another process since, and an ended one has an empty command line.
        while os.fsencode(folder) in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(pid, signal.SIGTERM)
            time.sleep(0.2)
    subprocess.run(["rm", "-rf", folder], check=True)


def fetch():
    """Beforehand, since under molecule pip has no index."""
    for requirement in (f"nvidia-cudnn-cu12=={CUDNN[0]}", *CUDA_12_4_1.values()):
        real.tarball(requirement)
    for version in CUDNN[1:]:
        real.wheel(f"nvidia-cudnn-cu12=={version}")
    apt.packages()


def serve(folder, systems):
    folder = Path(folder)
    mirror = Mirror(folder / "mirror")
    mirror.add_cudnn(CUDNN[0], real.tarball(f"nvidia-cudnn-cu12=={CUDNN[0]}"))
    for key, requirement in CUDA_12_4_1.items():
        mirror.add("cuda", "12.4.1", key, requirement.split("==")[1], real.tarball(requirement))
    if "ubuntu2004" in systems:
        apt.publish(mirror.root / "cuda/repos/ubuntu2004/x86_64", apt.real_cudnn_8())
        apt.publish(mirror.root / "cuda/repos/debian10/x86_64", [it for it in apt.packages() if "-11-3" in it.name])
    (mirror.root / "wheels").mkdir()
    for version in CUDNN[1:]:
        wheel = real.wheel(f"nvidia-cudnn-cu12=={version}")
        (mirror.root / "wheels" / wheel.name).symlink_to(wheel)
    with contextlib.ExitStack() as stack:
        signal.signal(signal.SIGTERM, _stop)
        stack.enter_context(mirror.served())
        shared = {"gpu_mirror_url": mirror.url, "gpu_repo_key": str(apt.key()), "mirror_log": str(mirror.log)}
        shared["lab_environment"] = ENVIRONMENT
        frameworks = venvs.torch("2.5.1", CUDNN[1]), venvs.tensorflow("2.18.0", CUDNN[2])
        started = {system: stack.enter_context(hosts.started(system)) for system in systems}
        for host in started.values():
            host.write("/etc/apt/sources.list", f"deb {mirror.url}/gone stable main\n")  # as Debian 10's are
            venvs.put_environment(host, ENVIRONMENT, *frameworks, venvs.cuda_wheels(), venvs.cudnn_wheel(CUDNN[1]))
        fleet = {name: {**host.variables, **shared, "lab_host_is": host.description} for name, host in started.items()}
        (folder / "draft.json").write_text(json.dumps(fleet))
        (folder / "draft.json").rename(folder / "fleet.json")
        signal.pause()


def _stop(*_):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(0)
