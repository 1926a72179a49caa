"""Stacks that this host mounts and cannot run, as when it has joined the cluster since they were planned."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import StoredBuild
from .._knowledge import compatibility
from .._knowledge.cudnn_ranges import cudnn_ranges
from .evidence import line
from .finding import WARNING, Finding
from .rules import Rules


def stack_unfit(facts: Facts) -> Iterator[Finding]:
    for name, stack in facts.get("stacks", {}).items():
        reasons = dict.fromkeys(reason for build in stack["builds"] for reason in _obstacles(build, facts))
        if reasons:
            advice = "run stacks.yml with this host in the run: it plans for all hosts, or says what stands in the way"
            evidence = [*(line("limit", reason) for reason in reasons), line("next", advice)]
            message = f"jobs that load the stack {name} cannot run on this host"
            yield Finding("stack-unfit", WARNING, stack["prefix"], message, evidence)


def _obstacles(build: StoredBuild, facts: Facts) -> Iterator[str]:
    cuda, driver = _versions.major(build["cuda"]), facts["driver"]["version"] if facts["driver"] else None
    capabilities = sorted(filter(None, (gpu["compute_capability"] for gpu in facts["gpus"])), key=_versions.parse)
    if driver and compatibility.driver_runs(driver, cuda) is False:
        yield f"CUDA {cuda} needs driver {compatibility.oldest_driver(cuda)} or later, and this one is {driver}"
    lowest = compatibility.lowest_capability("cuda", cuda)
    if lowest and capabilities and not compatibility.is_at_least(capabilities[0], lowest):
        yield f"CUDA {cuda} needs compute capability {lowest} or higher, and a GPU here has {capabilities[0]}"
    if build["component"] == "cudnn":
        for what, allowed in cudnn_ranges(cuda, facts["os"]["glibc"], capabilities, driver).items():
            if not allowed.allows(build["version"]):
                yield f"{what} takes only cudnn{allowed}, and the stack has {build['version']}"


RULES = Rules(of_the_host=[stack_unfit])
