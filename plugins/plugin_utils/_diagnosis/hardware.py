"""The driver and the GPUs against what should run on them."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from .._knowledge import compatibility
from . import fixes
from .consumers import Consumer, rule_of
from .evidence import line
from .finding import ERROR, WARNING, Finding
from .fixes import Fix
from .rules import Rules


def _cuda_of(consumer: Consumer) -> str | None:
    runtimes = [load["version"] for load in consumer.found("cudart").values()]
    return consumer.built_with["cuda"] or next((_versions.shorten(version, 2) for version in runtimes), None)


def _build_for(consumer: Consumer, cuda: str | None) -> Fix:
    """A command that installs the framework's build for an older CUDA."""
    build = rule_of(consumer.framework).get("builds", {}).get(cuda) if consumer.framework else None
    return (
        fixes.pip_install(consumer.environment, build, with_dependencies=True) if build and consumer.environment else ()
    )


def driver_too_old(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    cuda = _cuda_of(consumer)
    if not (facts["driver"] and cuda and consumer.loads):
        return
    # cuda-compat puts a newer libcuda in front of an old kernel module.
    libcuda = consumer.files.get("libcuda.so.1")
    loaded = (libcuda["version"] if libcuda else None) or "0"
    driver = max(facts["driver"]["version"], loaded, key=_versions.parse)
    if compatibility.driver_runs(driver, cuda) is not False:
        return
    floor, older = compatibility.oldest_driver(cuda), compatibility.newest_cuda_for_driver(driver)
    compat = f"cuda-compat-{_versions.shorten(cuda, 2).replace('.', '-')}" if "." in cuda else "cuda-compat"
    fix = _build_for(consumer, older)
    if not fix and consumer.subject is None and older:
        fix = fixes.install(["toolkit"], older)
    yield Finding(
        "driver-too-old",
        ERROR if consumer.subject else WARNING,
        consumer.subject or next(iter(consumer.found("cudart").values()))["path"],
        f"{consumer.title} needs driver {floor} or later for CUDA {cuda}, and this host has {driver}",
        [
            *([line("first", f"use a build for CUDA {older}, which needs no reboot")] if older else []),
            line("or", f"on data centre GPUs, install NVIDIA's {compat}, which needs none either"),
            line("or", f"upgrade the driver to {floor} or later, and reboot"),
        ],
        fix,
    )


def gpu_unsupported(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    gpus = {gpu["compute_capability"]: gpu["name"] for gpu in facts["gpus"] if gpu["compute_capability"]}
    if not (gpus and consumer.loads):
        return
    cuda, cudnn = _cuda_of(consumer), consumer.cudnn()
    oldest, newest = min(gpus, key=_versions.parse), max(gpus, key=_versions.parse)
    subject = consumer.subject or str((cudnn or next(iter(consumer.loads.values())))["path"])

    def finding(severity: str, capability: str, problem: str, fix: Fix, evidence: list[str]) -> Finding:
        gpu = f"the {gpus[capability]} (compute capability {capability})"
        return Finding("gpu-unsupported", severity, subject, f"{consumer.title} {problem} {gpu}", evidence, fix)

    def too_old_for(product: str, version: str | None) -> list[str]:
        lowest = compatibility.lowest_capability(product, version)
        is_too_old = lowest and _versions.parse(oldest) < _versions.parse(lowest)
        return [line("needs", f"compute capability {lowest} or higher")] if is_too_old else []

    highest = compatibility.highest_capability_major(cuda)
    if needs := too_old_for("cuda", cuda):
        older = _versions.major(compatibility.newest_for_capability("cuda", oldest))
        yield finding(ERROR, oldest, f"uses CUDA {cuda}, which has dropped", _build_for(consumer, older), needs)
    elif cudnn and (needs := too_old_for("cudnn", cudnn["version"])):
        last = compatibility.newest_for_capability("cudnn", oldest)
        fix = fixes.replace_copy(consumer, cudnn, "cudnn", f"=={last}") if last else ()
        problem = f"loads cuDNN {_versions.shorten(cudnn['version'], 3)}, which has dropped"
        yield finding(ERROR, oldest, problem, fix, [*consumer.show(cudnn), *needs])
    elif highest and _versions.parse(newest)[0] > highest:
        fix = ()
        if consumer.environment and consumer.framework:
            fix = fixes.pip_install(
                consumer.environment, consumer.framework["package"], with_dependencies=True, upgrade=True
            )
        note = line("note", "it runs there only if it carries PTX, which is then compiled at each start")
        yield finding(WARNING, newest, f"uses CUDA {cuda}, which is older than", fix, [note])


RULES = Rules(of_a_consumer=[driver_too_old, gpu_unsupported])
