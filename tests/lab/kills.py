"""Runs killing.py on a Debian 10 host."""

import os
import re
import tempfile
from pathlib import Path

from . import doubles, hosts
from .cache import CHECKOUT


def killed(*arguments, filler=0):
    """The kills and the faults of each scene, and all that was said. `filler` bytes make an archive take a while."""
    with tempfile.TemporaryDirectory() as folder:
        for version in ("9.1.0.70", "9.3.0.75"):
            files = {**doubles.cudnn(version), "lib/libfiller.so.1": os.urandom(filler)}
            Path(folder, f"{version}.tar.xz").write_bytes(doubles.tarball(files))
        Path(folder, "12.4.5.8.tar.xz").write_bytes(doubles.tarball(doubles.math_library("cublas", "12.4.5.8")))
        by_hand = doubles.cudnn("9.0.0.312")
        doubles.write_tree(f"{folder}/by-hand", {re.sub("^lib/", "lib64/", name): it for name, it in by_hand.items()})
        with hosts.started("debian10", borrowed=[folder, CHECKOUT]) as host:
            script = f"{CHECKOUT}/tests/lab/killing.py"
            said = host.sh(f"PYTHONPATH={CHECKOUT}/collections python3 -B {script} {folder} {' '.join(arguments)}")
    return [(int(kills), int(faults)) for kills, faults in re.findall(r"(\d+) kills, (\d+) faults", said)], said
