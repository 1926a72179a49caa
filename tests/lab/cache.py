"""What is slow to make is made once, outside the checkout."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("GPUFLEET_LAB_CACHE", "~/.cache/gpufleet-lab")).expanduser()


class Unavailable(Exception):
    """This machine lacks something that a tier needs. That skips the tier, except in CI."""


def in_ci():
    return bool(os.environ.get("CI"))


def tool(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        raise Unavailable(f"{' or '.join(names)} is not installed")
    return found


def run(*command, **options):
    words = [str(word) for word in command]
    finished = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if finished.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{finished.stdout[-3000:]}{finished.stderr[-3000:]}")
    return finished.stdout


def cached(name, build):
    """The folder CACHE/name, which `build(folder)` fills the first time."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            run("rm", "-rf", "--one-file-system", folder)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder
