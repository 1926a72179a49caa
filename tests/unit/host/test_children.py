import subprocess
import sys
import zipfile

from lab.cache import CHECKOUT

# The race is in a process's first calls, so each round is a fresh fork.
THREADS = """
import os, sys, threading
from concurrent.futures import ThreadPoolExecutor
from module_utils._probes import children
from module_utils._probes.programs import compute
sys.setswitchinterval(1e-6)

def start(barrier):
    barrier.wait()
    return children.program_arguments(compute, {})

for _ in range(150):
    if os.fork() == 0:
        assert all("def answer(" in words[3] for words in ThreadPoolExecutor(8).map(start, [threading.Barrier(8)] * 8))
        os._exit(0)
    assert os.wait()[1] == 0
"""


def test_threads_can_start_programs_together_from_a_zip_as_ansible_sends_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as payload:
        for path in (CHECKOUT / "plugins/module_utils").glob("**"):
            name = path.relative_to(CHECKOUT / "plugins")
            payload.writestr(f"{name}/__init__.py", "")
            for file in path.glob("*.py"):
                payload.write(file, name / file.name)

    subprocess.run([sys.executable, "-c", THREADS], env={"PYTHONPATH": payload.filename}, check=True)
