"""How the report grows with the fleet."""

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.files import write_report
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.terminal import summary
from lab.reports import fleet, report_of

from . import ratio, timed


def measure_growth(bench):
    def side(count):
        hosts = fleet(count)

        def build():
            report = report_of(*hosts)
            summary(report)
            write_report(report, str(bench.folder))

        return lambda: timed(build)

    side(10)()  # the tables are read once
    large, small = bench._replace(repeats=bench.repeats * 2).medians(side(2000), side(200))
    yield ratio("diagnosing and reporting 2,000 hosts, against 200", large, small, at_most=12)
