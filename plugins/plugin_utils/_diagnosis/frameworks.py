"""Rules for a framework that is a CPU-only build, cannot be inspected, or whose cuDNN opens a missing library."""

import os
from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._loader.late import NO_SUCH_NAME
from ...module_utils._model.environment import CPU, CUDA
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import LoadFault
from ...module_utils._nvidia.names import is_cuda_package
from ...module_utils._system.files import is_within
from .._findings import fixes
from .._findings.finding import ERROR, INFO, WARNING, Finding, Rules
from .._findings.fixes import Fix
from .._fixes.framework_builds import builds_that_suit
from .._model.consumers import Consumer, component_of
from .._model.evidence import line, listed
from .._model.limits import gpus_for_cuda
from .driver.health import has_gpus_for_cuda

_UNREAD = {"cuda": "which CUDA it is built for", "cudnn": "which cuDNN it needs", "libraries": "what it loads"}


def cpu_build(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    environment, framework = consumer.environment, consumer.framework
    if not (environment and framework and framework["built_for"] == CPU and has_gpus_for_cuda(facts)):
        return
    names = [it["name"] for it in environment["packages"] if is_cuda_package(it["name"].removeprefix("nvidia-"))]
    # Many packages bring ONNX Runtime along for a small model, beside the framework that does the work.
    is_a_helper = framework["name"] == "onnxruntime" and any(
        it["built_with"]["cuda"] for it in environment["frameworks"]
    )
    yield Finding(
        "cpu-build",
        WARNING if (environment["named"] or names) and not is_a_helper else INFO,
        environment["path"],
        f"{consumer.title} is built for the CPU alone, so it will not use the {gpus_for_cuda(facts)[0]['name']}",
        [
            line("build", f"{framework['package']} {framework['version']}"),
            *([line("beside", listed(names[:4]))] if names else []),
        ],
        proposals=builds_that_suit(consumer, facts),
    )


def unread_build(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    framework = consumer.framework
    if not (framework and framework["unread"] and (has_gpus_for_cuda(facts) or framework["built_for"] == CUDA)):
        return
    unknown = listed(_UNREAD[what] for what in framework["unread"])
    yield Finding(
        "not-inspected",
        WARNING,
        str(consumer.subject),
        f"{consumer.title} could not be judged: its files do not tell {unknown}",
        [
            line("cause", "its files are damaged or unreadable, or this build is laid out in a way that is not known"),
            line("next", "reinstall it if it does not import; else upgrade this collection"),
        ],
        about="build",
    )


def name_not_found(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    for fault in consumer.faults:
        name, opener = str(fault["soname"]), str(fault["needed_by"])
        if fault["kind"] != NO_SUCH_NAME or not has_gpus_for_cuda(facts):  # with no GPU, that part is never opened
            continue
        copy = fault["path"] or _copy_elsewhere(consumer, facts, name)
        state = "which this host has only under another name" if copy else "which this host lacks"
        yield Finding(
            "library-unreachable" if copy else "library-missing",
            ERROR,
            consumer.subject or opener,
            f"{consumer.title} stops when cuDNN opens {name}, {state}",
            [line("for", opener), *([line("unused", copy)] if copy else [])],
            _provide(consumer, fault, copy),
            about=name,
        )


def _copy_elsewhere(consumer: Consumer, facts: Facts, name: str) -> str | None:
    if driver := consumer.files.get(f"{name}.1"):
        return driver["path"]
    copies = [it for it in facts["libraries"] if it["component"] == component_of(name) and consumer.can_use(it)]
    cuda = _versions.major(consumer.built_with["cuda"])
    return next((it["path"] for it in copies if not cuda or _versions.major(it["version"]) == cuda), None)


def _provide(consumer: Consumer, fault: LoadFault, copy: str | None) -> Fix:
    """An unversioned link is safe to add: it fakes no soname, and a -dev package has the same link."""
    name, component = str(fault["soname"]), component_of(str(fault["soname"]))
    if copy is None:
        return fixes.install([component], _versions.major(consumer.built_with["cuda"]) or None) if component else ()
    opener = str(fault["needed_by"])
    environment = consumer.environment
    homes = environment["sites"] if environment else []
    prefixes = [environment["path"]] if environment and environment["kind"] == "conda" else []
    if any(is_within(opener, home) for home in [*homes, *prefixes]):
        return fixes.shell("ln", "-s", copy, os.path.join(os.path.dirname(opener), name))
    return fixes.shell("sudo", "ln", "-s", copy, f"/usr/local/lib/{name}") + fixes.shell("sudo", "ldconfig")


RULES = Rules(of_a_consumer=[cpu_build, unread_build, name_not_found])
