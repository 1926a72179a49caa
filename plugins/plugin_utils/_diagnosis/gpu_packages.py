"""Rules for any GPU package: what it opens by name, its CUDA and PTX, and foreign libraries that it would get."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.finding import ERROR, INFO, WARNING, Finding, Rules
from .._findings.fixes import Fix, PipInstall
from .._fixes.driver import new_driver
from .._fixes.libraries import within_environment
from .._fixes.requirements import name_of
from .._fixes.simulate import folder_of_wheel
from .._knowledge import compatibility
from .._model.consumers import EXTENSION, Consumer, component_of, frameworks_in, is_usable, key_of
from .._model.evidence import line, listed
from .._model.gpu_packages import Package, packages_in
from .._model.limits import capabilities_of, gpus_for_cuda, limits_of
from .missing_libraries import cuda_of

_PTX_ADVICE = line("next", "upgrade the driver, install cuda-compat, or use a build for the driver's own CUDA")


def of_packages(facts: Facts) -> Iterator[Finding]:
    findings: list[Finding] = []
    for environment in facts["environments"]:
        findings += _shadowed(environment, facts)
        for package in packages_in(environment) if gpus_for_cuda(facts) else ():
            path, key = environment["path"], f"{key_of(environment)}:{package.name}"
            consumer = Consumer(
                EXTENSION, key, path, f"{package.title} in {path}", {}, [], [], environment, package=package.name
            )
            its = (
                it for rule in (_unfound, _beyond_the_host, _kernels_in_ptx) for it in rule(package, consumer, facts)
            )
            findings += [replace(finding, consumer=consumer) for finding in its]
    yield from {finding.key: finding for finding in findings}.values()  # a path may be named twice


def _unfound(package: Package, consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    """Files do not tell whether a name is ever opened. Few packages name cuDNN in vain, and many do cuBLAS."""
    files = {name: path for part in package.parts for name, path in part["unfound"].items()}
    for component in dict.fromkeys(map(str, map(component_of, files))):
        names = [name for name in files if component_of(name) == component]
        is_needed = component in package.known.get("opens", ())
        is_likely = component == "cudnn" and not package.parts[0]["is_brought"]
        built = package.parts[0]["cudnn"] if component == "cudnn" else None
        major = _versions.major(built or max(name.partition(".so.")[2] for name in names))
        others = [
            it for it in facts["libraries"] if it["component"] == component and is_usable(consumer.environment, it)
        ]
        request = (
            f"{component}>={built},<{int(major) + 1}"
            if built
            else f"{component}=={major}"
            if major and component == "cudnn"
            else component
        )
        yield Finding(
            "library-missing",
            ERROR if is_needed else WARNING if is_likely else INFO,
            str(consumer.subject),
            f"{consumer.title} {'opens' if is_needed else 'may open'} {listed(names)} at run time, and would find none",
            [
                line("for", files[names[0]]),
                *([line("built", f"with cuDNN {built}")] if built else []),
                *(
                    line("other", f"{it['path']} ({it['version']}): it is not searched under that name")
                    for it in others[:3]
                ),
            ],
            about=component,
            proposals=[*_from_wheels(consumer, facts, names, package.parts[0]["cuda"]), fixes.install([request])],
        )


def _from_wheels(consumer: Consumer, facts: Facts, names: Sequence[str], cuda: str | None) -> Iterator[Fix]:
    """A wheel has no name without a version, and such a package does not look for wheels by itself."""
    versioned = [name for name in names if ".so." in name]
    if consumer.environment and versioned == list(names):
        for fix in within_environment(consumer, facts, names, cuda or cuda_of(versioned)):
            projects = [name_of(it) for step in fix if isinstance(step, PipInstall) for it in step.requirements]
            yield fix + fixes.library_path_with(folder_of_wheel(it, consumer.environment) for it in projects)


def _beyond_the_host(package: Package, consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    """A package that is built on a framework is judged against that framework, and the framework against the host."""
    cuda, limits = package.parts[0]["cuda"], limits_of(facts)
    if package.requires or package.parts[0]["is_brought"]:
        return
    advice = [line("next", "install a release or a build of it for an earlier CUDA")]
    if floor := limits.driver_needed(cuda):
        message = f"{consumer.title} needs driver {floor} or later for CUDA {cuda}, and this host has {limits.driver}"
        yield Finding("driver-too-old", ERROR, str(consumer.subject), message, advice, new_driver(facts, str(cuda)))
    elif limits.capability_needed("cuda", cuda):
        message = (
            f"{consumer.title} uses CUDA {cuda}, which has dropped the {capabilities_of(facts)[limits.capabilities[0]]}"
        )
        yield Finding("gpu-unsupported", ERROR, str(consumer.subject), message, advice)


def _kernels_in_ptx(package: Package, consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    assert consumer.environment
    limits = limits_of(facts, *frameworks_in(consumer.environment))
    groups = [
        (it, limits.cannot_compile(it["architectures"], it["ptx"])) for part in package.parts for it in part["ptx"]
    ]
    stuck = [(group, capability) for group, capability in groups if capability]
    # A package that ships one file for each CUDA loads only one of them, and a brought one may serve other GPUs.
    if (
        stuck
        and not package.parts[0]["is_brought"]
        and not any("cuda1" in os.path.basename(it["path"]) for it, _ in stuck)
    ):
        (group, capability), count = stuck[0], sum(it["count"] for it, _ in stuck)
        yield Finding(
            "ptx-too-new",
            WARNING,
            str(consumer.subject),
            f"{consumer.title} has some kernels for the {capabilities_of(facts)[capability]} only as PTX "
            f"{group['ptx']}, and the driver compiles PTX up to {limits.ptx}",
            [
                line("has", f"{count} such fat binaries, as in {group['path']}: {' '.join(group['architectures'])}"),
                _PTX_ADVICE,
            ],
        )


def framework_in_ptx(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    cuda, limits = consumer.built_with["cuda"], limits_of(facts, consumer)
    if not (consumer.framework and cuda and "." in cuda and limits.runs(cuda)):
        return
    code, ptx = consumer.framework["architectures"], compatibility.ptx_of(cuda)
    if capability := limits.cannot_compile(code, ptx):
        yield Finding(
            "ptx-too-new",
            ERROR,
            str(consumer.subject),
            f"{consumer.title} has its kernels for the {capabilities_of(facts)[capability]} only as PTX {ptx}, "
            f"and the driver compiles PTX up to {limits.ptx}",
            [line("has", f"code for {' '.join(code)}"), _PTX_ADVICE],
        )


def _shadowed(environment: EnvironmentFacts, facts: Facts) -> Iterator[Finding]:
    for library in environment["shadowing"]:
        folder, path = os.path.dirname(library["path"]), environment["path"]
        is_apptainers = folder.startswith("/.singularity.d")
        advice = "use an image with a later glibc, or take that library out of Apptainer's nvliblist.conf"
        yield Finding(
            "glibc-too-old",
            ERROR,
            path,
            f"{listed(library['packages'])} in {path} would get a {library['soname']} that needs {library['needs']}, "
            f"and this system has glibc {facts['os']['glibc']}",
            [
                line("loads", f"{library['path']} (LD_LIBRARY_PATH)"),
                line("next", advice if is_apptainers else f"take {folder} off LD_LIBRARY_PATH"),
            ],
            about=library["soname"],
        )


def cpu_backends_only(facts: Facts) -> Iterator[Finding]:
    gpus = gpus_for_cuda(facts)
    for program in {it["path"]: it for it in facts["binaries"]}.values() if gpus else ():
        backends = program["ggml_backends"]
        if backends and not any(kind in os.path.basename(it) for it in backends for kind in ("-cuda", "-vulkan")):
            yield Finding(
                "cpu-build",
                WARNING,
                program["path"],
                f"{program['path']} has only the CPU's backends, so it will not use the {gpus[0]['name']}",
                [
                    line("has", f"no libggml-cuda in {os.path.dirname(backends[0])}"),
                    line("next", "install its package for CUDA, such as ollama-cuda, or its makers' own build"),
                ],
            )


RULES = Rules(of_the_host=[of_packages, cpu_backends_only], of_a_consumer=[framework_in_ptx])
