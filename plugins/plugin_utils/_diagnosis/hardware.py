"""Rules for a driver that is too old for a consumer, and for GPUs that a consumer does not support."""

from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.finding import ERROR, WARNING, Finding, Rules
from .._findings.fixes import Fix
from .._fixes.driver import new_driver
from .._fixes.framework_builds import builds_that_suit
from .._fixes.libraries import other_copies
from .._knowledge import compatibility
from .._model.consumers import Consumer
from .._model.evidence import line
from .._model.limits import capabilities_of, limits_of


def _cuda_of(consumer: Consumer) -> str | None:
    runtimes = [load["version"] for load in consumer.found("cudart").values()]
    return consumer.built_with["cuda"] or next((_versions.shorten(version, 2) for version in runtimes), None)


def driver_too_old(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    cuda = _cuda_of(consumer)
    limits = limits_of(facts, consumer)
    driver, floor = limits.driver, limits.driver_needed(cuda)
    if not (driver and floor and cuda and consumer.loads):
        return
    older = compatibility.newest_cuda_for_driver(driver)
    compat = f"cuda-compat-{_versions.shorten(cuda, 2).replace('.', '-')}" if "." in cuda else "cuda-compat"
    toolkit = fixes.install(["toolkit"], older) if consumer.subject is None and older else ()
    upgrade = new_driver(facts, _versions.major(cuda))
    how = f"with the playbook gpufleet.cuda.driver and gpu_cuda={_versions.major(cuda)}" if upgrade else "and reboot"
    yield Finding(
        "driver-too-old",
        ERROR if consumer.subject else WARNING,
        consumer.subject or next(iter(consumer.found("cudart").values()))["path"],
        f"{consumer.title} needs driver {floor} or later for CUDA {cuda}, and this host has {driver}",
        [
            *([line("first", f"use a build for CUDA {older}, which needs no reboot")] if older else []),
            line("or", f"on data centre GPUs, install NVIDIA's {compat}, which needs none either"),
            line("or", f"upgrade the driver to {floor} or later, {how}"),
        ],
        proposals=[*builds_that_suit(consumer, facts), toolkit, upgrade],
    )


def gpu_unsupported(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    gpus = capabilities_of(facts)
    if not (gpus and consumer.loads):
        return
    cuda, cudnn, limits = _cuda_of(consumer), consumer.cudnn(), limits_of(facts, consumer)
    oldest, newest = min(gpus, key=_versions.parse), max(gpus, key=_versions.parse)
    subject = consumer.subject or str((cudnn or next(iter(consumer.loads.values())))["path"])
    code = consumer.framework["architectures"] if consumer.framework else []
    has = [line("has", f"code for {' '.join(code)}")] if code else []

    def finding(severity: str, capability: str, problem: str, proposals: list[Fix], evidence: list[str]) -> Finding:
        gpu = f"the {gpus[capability]} (compute capability {capability})"
        message = f"{consumer.title} {problem} {gpu}"
        return Finding("gpu-unsupported", severity, subject, message, evidence, proposals=proposals)

    def too_old_for(product: str, version: str | None) -> list[str]:
        lowest = limits.capability_needed(product, version)
        return [line("needs", f"compute capability {lowest} or higher")] if lowest else []

    without_code = [capability for capability in gpus if code and not compatibility.runs_on(code, capability)]
    first_cudnn = compatibility.first_cudnn_for(newest)
    is_newer = limits.is_newer_than(cuda) and not compatibility.has_machine_code(code, newest)
    if needs := too_old_for("cuda", cuda):
        proposals = builds_that_suit(consumer, facts)
        yield finding(ERROR, oldest, f"uses CUDA {cuda}, which has dropped", proposals, [*needs, *has])
    elif without_code:
        yield finding(ERROR, without_code[0], "has no code for", builds_that_suit(consumer, facts), has)
    elif cudnn and (needs := too_old_for("cudnn", cudnn["version"])):
        last = compatibility.newest_for_capability("cudnn", oldest)
        proposals = other_copies(consumer, cudnn, "cudnn", f"=={last}") if last else []
        problem = f"loads cuDNN {_versions.shorten(cudnn['version'], 3)}, which has dropped"
        yield finding(ERROR, oldest, problem, proposals, [*consumer.show(cudnn), *needs])
    elif is_newer:
        note = line("note", f"it runs there only {'by its' if code else 'if it carries'} PTX, which is slow to compile")
        proposals = builds_that_suit(consumer, facts)
        yield finding(WARNING, newest, f"uses CUDA {cuda}, which is older than", proposals, [*has, note])
    elif cudnn and cudnn["version"] and first_cudnn and not compatibility.is_at_least(cudnn["version"], first_cudnn):
        major = _versions.parse(first_cudnn)[0]
        proposals = builds_that_suit(consumer, facts)
        if _versions.agree(cudnn["version"], str(major)):
            proposals = [*other_copies(consumer, cudnn, "cudnn", f">={first_cudnn},<{major + 1}"), *proposals]
        problem = f"loads cuDNN {_versions.shorten(cudnn['version'], 3)}, which is older than"
        yield finding(
            WARNING, newest, problem, proposals, [*consumer.show(cudnn), line("needs", f"cuDNN {first_cudnn} or later")]
        )


RULES = Rules(of_a_consumer=[driver_too_old, gpu_unsupported])
