"""How the report grows with the fleet."""

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import Inventory
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.publish import Options, publish
from lab.reports import fleet, results_of, run_id

from . import ratio, timed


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
