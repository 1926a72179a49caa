"""Benchmarks: `python -m bench [NAME...]`, with tests/ on PYTHONPATH. docs/performance.md has the method.

Every module of this package is found by itself. Its functions named `measure_*` are the measures, and NAME is
`MODULE` or `MODULE.MEASURE`. A measure takes a `Bench` and yields figures:

    def measure_audit(bench):
        def audit():
            ...                            # set-up, which is not timed
            return run(command, cwd=...)   # or timed(function), for what is not one command

        ours, theirs = bench.medians(audit, lambda: run(other_command))
        yield ratio("an audit against a ping", ours, theirs, at_most=4)

`bench.folder` is an empty scratch folder. A measure that raises `lab.cache.Unavailable` is reported as not run.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float = 0.0
    peak_mib: float = 0.0  # of the largest process; 0 where it was not measured

    def __str__(self):
        usage = f" ({self.cpu_seconds:.1f} s of CPU, {self.peak_mib:.0f} MiB)" if self.peak_mib else ""
        return f"{self.seconds:.2f} s{usage}"


class Figure(NamedTuple):
    name: str
    value: float
    at_most: float
    detail: str = ""
    unit: str = ""


class Bench(NamedTuple):
    folder: Path
    repeats: int

    def less_often(self):
        """For a side that takes minutes, and so evens out its own noise."""
        return self._replace(repeats=max(1, self.repeats // 3))

    def medians(self, *sides):
        """A Sample for each side: its median times and its highest peak. The sides take turns, to share any drift."""
        rounds = [[side() for side in sides] for _ in range(self.repeats)]
        return [
            Sample(
                statistics.median(sample.seconds for sample in samples),
                statistics.median(sample.cpu_seconds for sample in samples),
                max(sample.peak_mib for sample in samples),
            )
            for samples in zip(*rounds, strict=True)
        ]


def ratio(name, ours, theirs, at_most):
    return Figure(name, ours.seconds / theirs.seconds, at_most, f"{ours} against {theirs}")


def run(command, **options):
    """Time a command, which must succeed. CPU and memory include the children that it waited for."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(words, **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(words)} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return Sample(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def timed(function):
    start = time.perf_counter()
    function()
    return Sample(time.perf_counter() - start)
