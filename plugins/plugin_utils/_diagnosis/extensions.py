"""Rules for packages that were built for another framework, CUDA or C++ library than the one that is installed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._model.environment import Base, EnvironmentFacts, Extension, Pin, Plugin
from ...module_utils._model.facts import Facts
from ...module_utils._nvidia.families import split_name
from ...module_utils._nvidia.names import framework_of_library, is_cuda_library, is_framework_symbol
from .._findings import fixes
from .._findings.finding import ERROR, INFO, WARNING, Finding
from .._findings.fixes import CondaInstall, Fix, PipInstall
from .._fixes.extension_builds import build_that_fits, known_of
from .._fixes.framework_builds import first_build
from .._fixes.requirements import is_for_another_minor, is_unmet, pins_in_force, wants_newer
from .._knowledge import compatibility
from .._model.consumers import ENVIRONMENT, EXTENSION, Consumer, component_of, rule_of, title_of
from .._model.evidence import line, listed
from .._model.limits import capabilities_of
from . import missing_libraries, wrong_versions

_CPP_VERSIONS = ("GLIBCXX_", "CXXABI_", "GCC_")
_SHOWN = 3


class _Reason(NamedTuple):
    """One sign that a package does not fit. The first is the finding's message, and the others add evidence."""

    severity: str
    says: str
    evidence: Sequence[str]
    fix: Fix | None = None  # None means: install a compatible build of the package


def findings_in(environment: EnvironmentFacts, key: str, facts: Facts) -> Iterator[Finding]:
    """`key` identifies the environment among those of the host."""
    path = environment["path"]
    whole = Consumer(ENVIRONMENT, key, path, path, {}, [], environment["library_path"], environment)
    names = "|".join(name for it in environment["frameworks"] for name in rule_of(it).get("distributions", ()))
    pins = [pin for pin in pins_in_force(environment, facts) if re.fullmatch(names, pin["requires"])]
    unmet = {pin["package"]: pin for pin in pins if is_unmet(pin)}
    shared = {name for row in environment["clobbered"] for name in row["packages"] if row["on_disk"] != name}
    for extension in environment["extensions"]:
        pin = unmet.pop(extension["package"], None)
        if extension["package"] not in shared:
            its_key = f"{key}:{extension['folder'] or extension['package']}"
            consumer = replace(whole, kind=EXTENSION, key=its_key, package=extension["package"])
            yield from (replace(it, consumer=consumer) for it in _of_extension(environment, extension, pin, facts))
    for pin in unmet.values():
        yield replace(_of_pin(environment, pin), consumer=replace(whole, package=pin["package"]))
    yield from (replace(_of_plugin(environment, it), consumer=whole) for it in environment["plugins"])


def _of_extension(
    environment: EnvironmentFacts, extension: Extension, pin: Pin | None, facts: Facts
) -> Iterator[Finding]:
    path, cuda = environment["path"], _cuda_that_it_gets(extension, facts)
    title = f"{extension['package']} {extension['version']} in {path}"
    if extension["origin"] == "cache":
        title = f"the op {extension['package']}, cached for {path},"
    reasons = [
        *_unmet_pin(extension, pin),
        *_damaged(environment, extension),
        *_other_framework(environment, extension, facts),
        *_other_cuda(extension, cuda),
        *_no_file_for_cuda(environment, extension),
        *_other_system(environment, extension),
    ]
    is_minor = extension["partly"] or extension["origin"] == "cache" or extension["cured_by"]
    consumer = Consumer(
        EXTENSION, "", path, title, extension["loads"], extension["faults"], environment["library_path"], environment
    )
    if not any(reason.severity == ERROR for reason in reasons):
        # The build is the right one, so apply the same library rules as for a framework.
        for rule in (missing_libraries.not_found, missing_libraries.unloadable, wrong_versions.symbols_and_versions):
            for finding in rule(consumer, facts):
                order = f"unless {extension['cured_by']} is imported first, " if extension["cured_by"] else ""
                yield replace(finding, severity=WARNING if is_minor else ERROR, message=order + finding.message)
    if not reasons:
        yield from _no_code_for_gpu(environment, extension, title, facts)
    if reasons:
        first = min(reasons, key=lambda reason: reason.severity != ERROR)
        by_pin = pin is not None
        fix = build_that_fits(environment, extension, cuda, by_pin=by_pin) if first.fix is None else first.fix
        evidence = [text for reason in reasons for text in reason.evidence]
        evidence += [line("fits", _wanted(extension["base"], cuda))] if first.fix is None else []
        severity = WARNING if is_minor and not by_pin else first.severity
        yield Finding("extension-mismatch", severity, path, f"{title} {first.says}", evidence, fix)


def _no_code_for_gpu(
    environment: EnvironmentFacts, extension: Extension, title: str, facts: Facts
) -> Iterator[Finding]:
    """Only a warning, since the package imports and a workload may never launch its kernels."""
    code, gpus = extension["architectures"], capabilities_of(facts)
    left_out = next((capability for capability in gpus if code and not compatibility.runs_on(code, capability)), None)
    if left_out is None:
        return
    # Packages in extensions.yml are published for every GPU that they support, so rebuilding would not help.
    fix = () if known_of(extension["package"]) else build_that_fits(environment, extension, None, by_pin=False)
    variable = f"TORCH_CUDA_ARCH_LIST={';'.join(gpus)}"
    yield Finding(
        "gpu-unsupported",
        WARNING,
        environment["path"],
        f"{title} has no code for the {gpus[left_out]} (compute capability {left_out})",
        [line("has", f"code for {' '.join(code)}")],
        tuple(replace(it, variables=(*it.variables, variable)) if isinstance(it, PipInstall) else it for it in fix),
    )


def _cuda_that_it_gets(extension: Extension, facts: Facts) -> str | None:
    if extension["base"]:
        return extension["base"]["cuda"]
    runtimes = {_versions.major(it["version"]) for it in facts["libraries"] if it["component"] == "cudart"}
    default = next((it["version"] for it in facts["toolkits"] if it["default"]), None)
    return None if extension["cuda"] in runtimes else default


def _wanted(base: Base | None, cuda: str | None) -> str:
    parts = [f"{base['name']} {_versions.shorten(base['version'], 2)}"] if base else []
    parts.append(f"CUDA {_versions.major(cuda)}" if cuda else "the CPU" if base else "this host")
    if base and base["cxx11_abi"] is not None:
        parts.append("the C++11 ABI (cxx11abiTRUE)" if base["cxx11_abi"] else "the old C++ ABI (cxx11abiFALSE)")
    return f"its build for {listed(parts)}"


def _missing(extension: Extension) -> dict[str, str]:
    """Each soname, with the line that says who needs it."""
    loads = extension["loads"].items()
    return {name: line("needs", f"{it['needed_by']} needs {name}") for name, it in loads if it["path"] is None}


def _unmet_pin(extension: Extension, pin: Pin | None) -> Iterator[_Reason]:
    if pin:
        is_linked = bool(extension["base"] and extension["base"]["is_linked"])
        says = f"is for {pin['requires']}{pin['specifier']}, but {pin['requires']} {pin['installed']} is installed"
        is_sure = is_linked and (is_for_another_minor(pin) or wants_newer(pin))
        yield _Reason(ERROR if is_sure else WARNING, says, [_show_pin(pin)])


def _damaged(environment: EnvironmentFacts, extension: Extension) -> Iterator[_Reason]:
    for fault in extension["faults"]:
        if fault["kind"] == "unloadable" and not fault["needed_by"]:
            again = fixes.pip_install(environment, f"{extension['package']}=={extension['version']}", reinstall=True)
            evidence = [line("file", f"{fault['path']}: {fault['details'][0]}")]
            yield _Reason(ERROR, "has a damaged library", evidence, again if extension["origin"] == "pip" else None)


def _other_framework(environment: EnvironmentFacts, extension: Extension, facts: Facts) -> Iterator[_Reason]:
    base = extension["base"]
    if base is None:
        return
    if base["version"] is None:
        fix = fixes.pip_install(environment, first_build(base, environment, facts), with_dependencies=True)
        yield _Reason(WARNING, f"is built on {base['name']}, which is not installed", [], fix)
        return
    framework = f"{base['name']} {base['version']}"
    lacking = [text for name, text in _missing(extension).items() if framework_of_library(name)]
    if lacking:
        says = f"was built for another {base['name']} than {framework}"
        yield _Reason(ERROR, says if base["cuda"] else f"was built for CUDA, and {framework} for the CPU", lacking)
    faults = [it for it in extension["faults"] if it["kind"] == "no-symbol" and is_framework_symbol(it["details"][0])]
    if faults:
        has_cxx11 = any("cxx11" in name for fault in faults for name in fault["details"])
        has_old = any(name.endswith("Ss") for fault in faults for name in fault["details"])
        is_abi = (has_cxx11 and base["cxx11_abi"] is False) or (has_old and base["cxx11_abi"] is True)
        evidence = [line("needs", f"{it['needed_by']}: undefined symbol: {it['details'][0]}") for it in faults[:_SHOWN]]
        yield _Reason(
            ERROR, f"was built for another {'C++ ABI' if is_abi else base['name']} than {framework}", evidence
        )


def _other_cuda(extension: Extension, cuda: str | None) -> Iterator[_Reason]:
    base = extension["base"]
    if not cuda or extension["cuda"] in (None, _versions.major(cuda)):
        return
    other = f"{base['name']} {base['version']} for" if base else "this host has"
    says = f"was built for CUDA {extension['cuda']}, and {other} CUDA {cuda}"
    missing = [text for name, text in _missing(extension).items() if is_cuda_library(name)]
    if missing:
        yield _Reason(ERROR, says, missing[:_SHOWN])
    elif base and base["is_linked"] and not extension["faults"]:
        yield _Reason(WARNING, says, [line("note", "both runtimes load, but packages such as torchvision refuse this")])


def _no_file_for_cuda(environment: EnvironmentFacts, extension: Extension) -> Iterator[_Reason]:
    base, shipped = extension["base"], extension["shipped_for"]
    if not (base and shipped):
        return
    until = known_of(extension["package"]).get("exact_until")
    is_exact = until and _versions.parse(extension["version"]) < _versions.parse(until)
    if is_exact or _versions.major(base["cuda"]) not in map(_versions.major, shipped):
        newer = f"{extension['package']}>{extension['version']}"
        fix = fixes.pip_install(environment, newer, with_dependencies=True) if extension["origin"] == "pip" else None
        says = f"has no library for CUDA {base['cuda']}, which {base['name']} {base['version']} was built with"
        yield _Reason(ERROR, says, [line("has", f"libraries for CUDA {listed(shipped)}")], fix)


def _other_system(environment: EnvironmentFacts, extension: Extension) -> Iterator[_Reason]:
    for fault in extension["faults"]:
        user, name = fault["needed_by"], fault["details"][-1]
        if fault["kind"] == "no-version" and name.startswith(("GLIBC_", *_CPP_VERSIONS)):
            newest = max(
                fault["details"], key=lambda it: (it.startswith("GLIBC"), _versions.parse(it.partition("_")[2]))
            )
            fix = None
            if name.startswith(_CPP_VERSIONS) and environment["kind"] == "conda":
                fix = (CondaInstall(environment["path"], ("libstdcxx-ng>=14",), ("conda-forge",)),)
            evidence = [line("needs", f"{user}: version `{newest}' not found"), line("has", str(fault["path"]))]
            yield _Reason(ERROR, f"needs {newest}, which {fault['path']} lacks", evidence, fix)
            return
        if fault["kind"] == "no-symbol" and name.startswith("_Z") and not is_framework_symbol(fault["details"][0]):
            yield _Reason(
                ERROR, "needs a symbol that no library has", [line("needs", f"{user}: undefined symbol: {name}")]
            )
            return


def _show_pin(pin: Pin) -> str:
    return line("pins", f"{pin['package']} {pin['version']} requires {pin['requires']}{pin['specifier']}")


def _of_pin(environment: EnvironmentFacts, pin: Pin) -> Finding:
    """Python code usually works with a newer framework than it pins, and seldom with an older one."""
    package, path, installed = pin["package"], environment["path"], str(pin["installed"]).partition("+")[0]
    another = f"{package}!={pin['version'].partition('+')[0]}"
    return Finding(
        "extension-mismatch",
        WARNING if wants_newer(pin) else INFO,
        path,
        f"{package} {pin['version']} in {path} is for {pin['requires']}{pin['specifier']}, "
        f"but {installed} is installed",
        [_show_pin(pin)],
        fixes.pip_install(environment, another, with_dependencies=True),
        about=package,
    )


def _of_plugin(environment: EnvironmentFacts, plugin: Plugin) -> Finding:
    """Less severe if another package required the library's wheel, since the plugin may then never be used."""
    framework = next(item for item in environment["frameworks"] if item["name"] == plugin["framework"])
    path, soname, file = environment["path"], plugin["soname"], os.path.basename(plugin["path"])
    who = f"{file} of {title_of(framework)} in {path}"
    evidence = [line("for", plugin["path"]), line("unused", f"{plugin['copy']} ({plugin['package']})")]
    folder, name = os.path.split(plugin["copy"])
    if name == soname:
        message = f"{who} does not find {soname}, which is in {folder}"
        severity = WARNING if plugin["wanted_by"] else ERROR
        return Finding(
            "library-unreachable", severity, path, message, evidence, fixes.library_path_with([folder]), file
        )
    wanted = f"{plugin['package']}=={_versions.major(split_name(soname)[1])}.*"
    fix = () if plugin["wanted_by"] else fixes.pip_install(environment, wanted)
    message = f"{who} needs {soname}, and the {component_of(soname)} there is {name}"
    return Finding("extension-mismatch", INFO if plugin["wanted_by"] else WARNING, path, message, evidence, fix, file)
