"""The tiers of `make test` and `make test-hosts` that need set-up, and molecule's create and destroy."""

import os
import re
import subprocess
import sys

from . import cores, fleet, galaxy, hosts, images, kills, stateful
from .cache import CHECKOUT, Unavailable, cached, in_ci, run


def pytest_on_python_37(*arguments):
    def create(folder):
        images.conda_python("3.7", folder / "env", "pip")
        run(folder / "env/bin/python", "-m", "pip", "install", "pytest==7.4.4")

    return subprocess.call([cached("python3.7", create) / "env/bin/python", "-m", "pytest", *arguments])


def molecule(*arguments):
    for system in ("debian10", "ubuntu2004", "debian12"):
        with hosts.started(system) as host:
            print(f"{system} is {host.description}", flush=True)
    fleet.fetch()  # after the hosts, so that a user who cannot start them is spared the downloads
    path = f"{cores.core(cores.NEWEST, 'molecule')}:{os.environ['PATH']}"
    variables = {"PATH": path, "GPUFLEET_CHECKOUT": str(CHECKOUT), "LAB_PYTHON": sys.executable}
    return subprocess.call(["molecule", *arguments], env={**os.environ, **variables})


def kill_at_random(count):
    scenes, said = kills.killed("random", count, filler=4 << 20)
    print(said)
    return int(not scenes or any(faults for _, faults in scenes))


def fuzz(seconds, *names):
    def create(folder):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "atheris", "-r", CHECKOUT / "meta/requirements.txt")

    python = cached("fuzzing", create) / "bin/python"
    environment = {**os.environ, "PYTHONPATH": f"{CHECKOUT}/collections:{CHECKOUT}/tests"}
    names = names or run(python, "-c", "from fuzz.targets import TARGETS; print(*TARGETS)", env=environment).split()
    failed = []
    for name in names:
        command = [python, "-m", "fuzz", name, seconds]
        finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if finished.returncode:
            failed.append(name)
            print(f"{name}: FAILED\n{finished.stdout}{finished.stderr[-2000:]}", flush=True)
        else:
            print(f"{name}: {re.findall('executed_units: ([0-9]+)', finished.stderr)[0]} inputs", flush=True)
    return f"Faults in {', '.join(failed)}" if failed else 0


COMMANDS = {
    "kills": kill_at_random,
    "sequences": lambda count, seed=1: print(stateful.play(count, seed)),
    "fuzz": fuzz,
    "pytest-3.7": pytest_on_python_37,
    "galaxy": galaxy.lint,
    "molecule": molecule,
    "up": lambda folder, *systems: fleet.up(folder, systems),
    "serve": lambda folder, *systems: fleet.serve(folder, systems),
    "down": fleet.down,
}

try:
    sys.exit(COMMANDS[sys.argv[1]](*sys.argv[2:]))
except Unavailable as reason:
    if in_ci() or sys.argv[1] == "serve":
        sys.exit(f"{sys.argv[1]} cannot run: {reason}")
    print(f"SKIPPED {sys.argv[1]}: {reason}")
