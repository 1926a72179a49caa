"""`gpufleet check` against installing the same packages, and for a large fleet against a small one."""

import itertools
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from lab import doctor
from lab.reports import report_of, server

from . import Figure, ratio, run

REQUIREMENTS = ("tensorflow==2.18.0", "torch==2.5.1")
_GPUS = (
    ("Tesla V100", "7.0"),
    ("Tesla T4", "7.5"),
    ("NVIDIA A100", "8.0"),
    ("NVIDIA L4", "8.9"),
    ("NVIDIA H100", "9.0"),
)


def _check(bench, *words):
    """A side, which leaves answer.json. The requirements are faulty, so it also searches for other pins."""
    command = bench.folder / "tool/bin/gpufleet"
    if not command.exists():
        doctor.install(bench.folder / "tool", doctor.build(bench.folder / "dist")[0])
    line = ["sh", "-c", '"$@" --json > answer.json; [ $? = 1 ]', "sh", command, "check", *REQUIREMENTS, *words]
    return lambda: run(line, cwd=bench.folder)


def measure_against_pip(bench):
    """Neither side has a cache. pip's bytes are the sizes of the wheels that it reports, without the index's pages."""
    check = _check(bench, "--gpu=A100", "--driver=550.127.05", "--python={}.{}".format(*sys.version_info))

    def install():
        venv = Path(tempfile.mkdtemp(dir=bench.folder))
        run([sys.executable, "-m", "venv", venv])
        try:
            with open(bench.folder / "pip.log", "w") as log:
                return run([venv / "bin/pip", "install", "--no-cache-dir", *REQUIREMENTS], stdout=log)
        finally:
            shutil.rmtree(venv)

    check()  # compiles the bytecode
    ours, theirs = bench.less_often().medians(check, install)
    yield ratio("checking TensorFlow 2.18 with torch 2.5.1, against pip install", ours, theirs, at_most=0.1)
    sizes = re.findall(r"Downloading \S+\.whl \(([0-9.]+) ([kMG])B\)", (bench.folder / "pip.log").read_text())
    downloaded = sum(float(size) * 1000 ** ("kMG".index(unit) + 1) for size, unit in sizes)
    fetched = json.loads((bench.folder / "answer.json").read_text())["checks"][0]["bytes_fetched"]
    detail = f"{fetched / 1e6:.0f} MB against {downloaded / 1e6:.0f} MB"
    yield Figure("the bytes that it fetches", 100 * fetched / downloaded, 2, detail, "%")


def measure_fleet(bench):
    kinds = itertools.product(_GPUS, ("550.127.05", "580.95.05"))
    report = report_of({f"{gpu[1]}-{driver}": server(gpu=gpu, driver=driver, wheel="9.1.0") for gpu, driver in kinds})

    def side(count):
        entries = list(report["hosts"].values())
        hosts = {f"gpu{number:04}": entries[number % len(entries)] for number in range(count)}
        (bench.folder / f"{count}.json").write_text(json.dumps({**report, "hosts": hosts}))
        return _check(bench, f"--fleet={count}.json")

    sides = side(2000), side(10)
    sides[1]()
    yield ratio("checking them for 2,000 hosts of ten kinds, against ten hosts", *bench.medians(*sides), at_most=2)
