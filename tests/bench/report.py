"""How the report grows with the fleet."""

import json
import os
import sys

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import Inventory
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.publish import Options, publish
from lab.cache import CHECKOUT
from lab.reports import fleet, results_of, run_id

from . import Figure, ratio, run, timed


def measure_growth(bench):
    def side(count):
        (steps, groups), options = fleet(count), Options(f"{bench.folder}/{count}")

        def build(day=25):
            publish(run_id(day), results_of(steps), Inventory(groups), options, print)

        build(24)  # so that there is a run to compare with
        return lambda: timed(build)

    side(10)()  # the tables are read once
    large, small = bench._replace(repeats=bench.repeats * 2).medians(side(2000), side(200))
    yield ratio("diagnosing and reporting 2,000 hosts, against 200", large, small, at_most=12)


def measure_controller(bench):
    """In a process of its own, which reads each host's facts from JSON, as the controller gets them."""

    def side(count):
        folder = bench.folder / str(count)
        folder.mkdir()
        (folder / "fleet.json").write_text(json.dumps(fleet(count)))
        variables = {**os.environ, "PYTHONPATH": f"{CHECKOUT}/tests:{CHECKOUT}/collections"}

        def report():
            sample = run([sys.executable, "-m", "bench._controller", folder], env=variables)
            return sample._replace(peak_mib=int((folder / "peak-kib").read_text()) / 1024)

        return report

    large, small = bench.medians(side(2000), side(200))
    yield ratio("the controller's time for 2,000 hosts' facts, against 200", large, small, at_most=10)
    yield Figure("its memory, against 200", large.peak_mib / small.peak_mib, 10)
