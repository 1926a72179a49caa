"""The driver and the GPUs against what should run on them."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils import _versions
from .._catalog import compatibility
from . import fixes
from .consumers import Consumer, Row, rule_of
from .finding import ERROR, WARNING, Finding, line
from .fixes import Target

_KERNEL_MODULE = "/proc/driver/nvidia/version"


def driver_mismatch(facts: Row, target: Target) -> Iterator[Finding]:
    driver = facts["driver"] or {}
    on_disk, said = driver.get("library_version"), driver.get("smi_error") or ""
    if "version mismatch" in said or (on_disk and not _versions.agree(on_disk, driver["version"])):
        libraries = f"its libraries are {on_disk}" if on_disk else "its libraries are of another version"
        yield Finding(
            "driver-mismatch",
            ERROR,
            _KERNEL_MODULE,
            f"the loaded kernel module is driver {driver['version']}, but {libraries}",
            [
                *([line("says", f"nvidia-smi {said}")] if said else []),
                line("note", "the fix refuses while anything uses a GPU; a reboot does the same"),
            ],
            "sudo modprobe --remove nvidia_uvm nvidia_drm nvidia_modeset nvidia && sudo modprobe nvidia",
        )


def _cuda_of(consumer: Consumer) -> str | None:
    runtimes = [load["version"] for load in consumer.found("cudart").values()]
    return consumer.built_with["cuda"] or next((_versions.shorten(version, 2) for version in runtimes), None)


def _build_for(consumer: Consumer, cuda: str | None) -> str | None:
    """A command that installs the framework's build for an older CUDA."""
    build = rule_of(consumer.framework).get("builds", {}).get(cuda) if consumer.framework else None
    return fixes.pip(consumer.environment, "install", build) if build and consumer.environment else None


def driver_too_old(consumer: Consumer, facts: Row, target: Target) -> Iterator[Finding]:
    cuda = _cuda_of(consumer)
    if not (facts["driver"] and cuda and consumer.loads):
        return
    # cuda-compat puts a newer libcuda in front of an old kernel module.
    loaded = consumer.loads.get("libcuda.so.1", {}).get("version") or "0"
    driver = max(facts["driver"]["version"], loaded, key=_versions.parse)
    if compatibility.driver_runs(driver, cuda) is not False:
        return
    floor, older = compatibility.oldest_driver(cuda), compatibility.newest_cuda_for_driver(driver)
    compat = f"cuda-compat-{_versions.shorten(cuda, 2).replace('.', '-')}" if "." in cuda else "cuda-compat"
    fix = _build_for(consumer, older)
    if fix is None and consumer.subject is None and older:
        fix = target.install(["toolkit"], older)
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


def gpu_unsupported(consumer: Consumer, facts: Row, target: Target) -> Iterator[Finding]:
    gpus = {gpu["compute_capability"]: gpu["name"] for gpu in facts["gpus"] if gpu["compute_capability"]}
    if not (gpus and consumer.loads):
        return
    cuda, cudnn = _cuda_of(consumer), consumer.cudnn()
    oldest, newest = min(gpus, key=_versions.parse), max(gpus, key=_versions.parse)
    subject = consumer.subject or (cudnn or next(iter(consumer.loads.values())))["path"]

    def finding(severity: str, capability: str, problem: str, fix: str | None, evidence: list[str]) -> Finding:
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
        fix = fixes.replace(target, consumer, cudnn, "cudnn", f"=={last}") if last else None
        problem = f"loads cuDNN {_versions.shorten(cudnn['version'], 3)}, which has dropped"
        yield finding(ERROR, oldest, problem, fix, [*consumer.show(cudnn), *needs])
    elif highest and _versions.parse(newest)[0] > highest:
        fix = None
        if consumer.environment and consumer.framework:
            fix = fixes.pip(consumer.environment, "install", "--upgrade", consumer.framework["package"])
        note = line("note", "it runs there only if it carries PTX, which is then compiled at each start")
        yield finding(WARNING, newest, f"uses CUDA {cuda}, which is older than", fix, [note])


def stub_driver(consumer: Consumer, facts: Row, target: Target) -> Iterator[Finding]:
    driver = consumer.loads.get("libcuda.so.1", {})
    stubs = {entry["driver_stub"]: entry["path"] for entry in consumer.library_path if entry["driver_stub"]}
    if driver.get("stub"):
        stubs.setdefault(driver["path"], driver["entry"])
    for stub, entry in stubs.items():
        is_for_all = stub.endswith(".1")
        who = "every CUDA program" if is_for_all else "programs that ask for libcuda.so, as Numba does,"
        yield Finding(
            "stub-driver",
            ERROR if is_for_all else WARNING,
            consumer.subject or stub,
            f"{who} would get the link-time stub in place of the driver"
            + (f" in {consumer.subject}" if consumer.subject else ""),
            [line("loads", stub), *consumer.show_entry(entry)],
            fixes.library_path_without(consumer, [entry]) if entry else fixes.forget_stub(stub),
        )
