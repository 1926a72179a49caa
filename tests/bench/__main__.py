"""Finds the measures, runs them and prints each figure with its limit.

The status is 1 if one is not run, or misses a limit.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from lab.cache import CHECKOUT, Unavailable

from . import Bench

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run compiles the collection, as no user's does


def find_measures():
    sys.path.append(str(CHECKOUT / "collections"))
    modules = [item.name for item in pkgutil.iter_modules([str(Path(__file__).parent)]) if item.name[0] != "_"]
    return {
        f"{module}.{name.removeprefix('measure_')}": function
        for module in modules
        for name, function in vars(importlib.import_module(f"{__package__}.{module}")).items()
        if name.startswith("measure_")
    }


def holds(name, measure, repeats):
    print(name, flush=True)
    verdicts = []
    try:
        with tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder:
            Path(folder).chmod(0o755)
            for figure in measure(Bench(Path(folder), repeats)):
                is_met = figure.value <= figure.at_most
                verdicts.append(is_met)
                numbers = f"{figure.value:.3g}{figure.unit}, at most {figure.at_most:.3g}{figure.unit}"
                print(f"  {'ok' if is_met else 'MISSED':7}{figure.name}: {numbers}", flush=True)
                if figure.detail:
                    print(f"{'':9}{figure.detail}", flush=True)
    except Unavailable as reason:
        print(f"  NOT RUN: {reason}")
        return False
    return all(verdicts)


def main():
    measures = find_measures()
    parser = argparse.ArgumentParser(prog="python -m bench", epilog=f"measures: {', '.join(measures)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a measure, or its part before the dot (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default: 3)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    chosen = {} if arguments.names else measures
    for wanted in arguments.names:
        matching = {name: measure for name, measure in measures.items() if wanted in (name, name.partition(".")[0])}
        chosen.update(matching or parser.error(f"there is no measure {wanted}; choose from {', '.join(measures)}"))
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{cores} cores, load {load:.1f}; runs of each side: {arguments.repeats}")
    verdicts = [holds(name, measure, arguments.repeats) for name, measure in chosen.items()]
    return 0 if all(verdicts) else 1


sys.exit(main())
