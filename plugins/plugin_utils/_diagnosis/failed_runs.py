"""A run finds a fault and the model explains it. Where the two differ, the run is right."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ...module_utils._model.check import FAILED, PASSED, CheckEntry
from ...module_utils._model.environment import EnvironmentFacts, Extension, FrameworkFacts, Pin
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Load
from ...module_utils._model.workloads import Causes, NotFound
from ...module_utils._nvidia.names import is_cuda_library, is_driver_library
from .._findings import fixes
from .._findings.finding import ERROR, INFO, OF_EVERY_GPU_JOB, SEVERITIES, WARNING, Finding
from .._findings.fixes import Fix, Shell
from .._fixes.choose import IndexFor, choose_fixes
from .._fixes.extension_builds import index_of
from .._fixes.requirements import applies, is_unmet
from .._model.consumers import component_of, rule_of
from .._model.evidence import line, listed
from .._model.gpu_packages import Package, packages_in
from .._model.limits import gpus_for_cuda
from .diagnose import apply_rules
from .error_texts import SIGNS, findings_named_by, sign_in
from .failures import findings_from
from .job_limits import tight_limits
from .missing_libraries import packages_with

Traced = TypeVar("Traced", FrameworkFacts, Extension)
# These keep a package's code from loading, so they explain its failure whatever the error says.
_STOP_LOADING = {"library-missing", "library-unreachable", "soname-mismatch", "symbol-missing", "glibc-too-old"}
_STOP_LOADING |= {"extension-mismatch", "wheel-clobbered", "mixed-install"}
RUN_OF = "run of"  # in the key of a finding that only a run has shown
_ESSENTIAL = ("cudart", "cudnn", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc", "nvjitlink")
_SHOWN = 3  # lines of each kind of evidence


def diagnose_after(checks: Sequence[CheckEntry], facts: Facts, index_for: IndexFor | None = None) -> list[Finding]:
    as_it_ran = _as_it_ran(facts, checks)
    findings = apply_rules(as_it_ran)
    if any(it["name"].startswith("all-reduce") and it["status"] == PASSED for it in checks):
        findings = [it for it in findings if (it.id, it.about) != ("job-limits", "acs")]
    for check in checks:
        environments = [it for it in facts["environments"] if it["path"] == check["subject"]]
        if check["status"] == FAILED and check.get("evidence") and environments:
            findings = _with_failure(findings, check, environments[0], facts)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    findings = choose_fixes(findings, as_it_ran, apply_rules, index_for)
    return [*findings_from(checks, findings, facts), *findings]


def _as_it_ran(facts: Facts, checks: Sequence[CheckEntry]) -> Facts:
    """The same facts, but each package has the libraries that its process really got."""
    seen = {
        (check["subject"], check.get("package")): evidence["loads"]
        for check in checks
        if (evidence := check.get("evidence")) and evidence["loads"]
    }

    loaded = {
        (it["subject"], it.get("package")) for it in checks if it["name"].startswith("load ") and it["status"] == PASSED
    }

    def corrected(environment: EnvironmentFacts) -> EnvironmentFacts:
        loads = {
            name: seen.get((environment["path"], it.name), {}) for it in packages_in(environment) for name in it.names
        }
        # A run makes the calls that load the wheels. Whether a job does is unknown, so the model's warning stands.
        frameworks = [
            it if "calls" in rule_of(it) else _with_loads(it, loads.get(it["package"], {}))
            for it in environment["frameworks"]
        ]
        extensions = [_with_loads(it, loads.get(it["package"], {})) for it in environment["extensions"]]
        for extension in extensions:  # once a package has loaded its GPU code, any other fault is in an optional part
            extension["partly"] |= (environment["path"], extension["package"]) in loaded
        return {**environment, "frameworks": frameworks, "extensions": extensions}

    return {**facts, "environments": list(map(corrected, facts["environments"]))} if seen or loaded else facts


def _with_loads(traced: Traced, loads: dict[str, Load]) -> Traced:
    corrected = traced.copy()
    corrected["loads"] = {**traced["loads"], **{name: it for name, it in loads.items() if name in traced["loads"]}}
    corrected["faults"] = [fault for fault in traced["faults"] if fault["soname"] not in loads]
    return corrected


def _with_failure(
    findings: Sequence[Finding], check: CheckEntry, environment: EnvironmentFacts, facts: Facts
) -> list[Finding]:
    package = next((it for it in packages_in(environment) if it.name == check.get("package")), None)
    title = package.title if package else f"NCCL {check['version']}"
    evidence = check.get("evidence")
    causes = evidence["causes"] if evidence else None
    hints = list(_hints(causes, check["detail"], environment, facts)) if causes else []
    said = line("run", f"{title} fails {check['detail']}")
    explaining = next((it for it in findings if _explains(it, check, package)), None)
    if explaining:
        sure = {text: fix for text, fix in hints if fix and text.startswith(("set", "file"))}
        evidence_now, proposals = [*explaining.evidence, said, *sure], [*sure.values(), *explaining.candidates]
        proven = replace(explaining, severity=ERROR, evidence=evidence_now, proposals=proposals)
        return [proven if it is explaining else it for it in findings]
    if package is None:
        hints += [(line("maybe", cause.text), cause.fix) for cause in tight_limits(environment, facts)]
    name = check.get("finding") or sign_in(check["detail"])
    who = f"{title} in {environment['path']}"
    lines = [line("error", check["detail"]), *(text for text, _ in hints)]
    # Another package brought this one along, and imports without it. A job may never use it.
    severity = WARNING if package and not package.known and package.parts[0]["is_brought"] else ERROR
    about = f"{RUN_OF} {check.get('package')}"
    what = SIGNS[name].means if name else f"fails {check['detail'].partition(':')[0].partition(',')[0]}"
    failure = Finding(name or "run-failed", severity, environment["path"], f"{who} {what}", lines, about=about)
    return [*findings, replace(failure, proposals=[fix for _, fix in hints])]


def _explains(finding: Finding, check: CheckEntry, package: Package | None) -> bool:
    if finding.severity == INFO:
        return False
    is_named = finding.id in findings_named_by(check["detail"])
    if finding.id in OF_EVERY_GPU_JOB:
        return is_named or (finding.severity == ERROR and check["needs_gpu"])
    if finding.subject != check["subject"] or finding.about.startswith(RUN_OF):
        return False
    whose = finding.consumer.package if finding.consumer else None
    if whose is None:
        files = re.findall(r"/\S+\.so[0-9.]*", " ".join(finding.evidence)) if finding.id in _STOP_LOADING else []
        return is_named or any(os.path.basename(path) in check["detail"] for path in files)
    if package is None or whose not in package.names | package.requires:
        return False
    is_python_error = "ModuleNotFoundError" in check["detail"]
    stops_it = finding.severity == ERROR and whose in package.names and not is_python_error
    is_of_the_step = check["needs_gpu"] or (
        finding.id in _STOP_LOADING and check["name"].startswith(("import", "load"))
    )
    return is_named or finding.id == check.get("finding") or (stops_it and is_of_the_step)


def _hints(causes: Causes, error: str, environment: EnvironmentFacts, facts: Facts) -> Iterator[tuple[str, Fix]]:
    """Each line of evidence with the fix that it suggests, the surest first."""
    if name := causes["variable"]:
        yield (
            line("set", f"{name}; without that variable, this error goes away"),
            (Shell(f"unset {name}", True),) if name.isidentifier() else (),
        )
        yield from ((line("uses", path), ()) for path in causes["outsiders"][:_SHOWN])
    for file in causes["damaged"][:_SHOWN]:
        package, version = file["package"], file["version"]
        again = fixes.pip_install(
            environment, f"{package}=={version}", reinstall=True, index=index_of(package, version)
        )
        yield line("file", f"{file['path']} of {package} {version} {file['state']}"), again
    unmet = _unmet(causes["requirements"], environment, facts)
    unmet = [row for row in unmet if "extra" not in row["marker"] or _is_named(row["requires"], error)]
    unmet.sort(key=lambda row: not _is_named(row["requires"], error))
    for requires in list(dict.fromkeys(row["requires"] for row in unmet))[:_SHOWN]:
        rows = [row for row in unmet if row["requires"] == requires]
        state = f"{requires} {rows[0]['installed']} is installed" if rows[0]["installed"] else "it is not installed"
        rows = [row for row in rows if "extra" not in row["marker"]] or rows[:1]
        wanted = requires + ",".join(dict.fromkeys(it for row in rows for it in row["specifier"].split(",") if it))
        users = listed(f"{row['package']} {row['version']}" for row in rows[:_SHOWN])
        fix = fixes.pip_install(environment, wanted, with_dependencies=True) if environment["kind"] != "conda" else ()
        yield line("needs", f"{users}: {wanted}, but {state}"), fix
    absent = [it for it in causes["not_found"] if _matters(it, error, facts)]
    others = [
        it["name"] for it in absent if not is_cuda_library(it["name"]) and it["name"] in error and "/" not in it["name"]
    ]
    for it in sorted(absent, key=lambda it: it["name"] not in error)[:_SHOWN]:
        yield line("lacks", f"{it['name']}, for {it['by']}"), packages_with(facts, others[:1]) if others else ()
    if causes["raised_in"]:
        yield line("in", causes["raised_in"]), ()
    if causes["installed_last"]:
        yield line("last", f"{causes['installed_last']} was installed after the other packages that it needs"), ()


def _is_named(package: str, error: str) -> bool:
    """Leaves out the step, since `while importing jax` says nothing against that package."""
    return package.removeprefix("nvidia-").split("-cu1")[0] in error.partition(":")[2].lower().replace("_", "-")


def _unmet(requirements: Sequence[Pin], environment: EnvironmentFacts, facts: Facts) -> list[Pin]:
    """The extras that were chosen are not recorded. So theirs count only if none of them accepts what is installed."""
    in_force = []
    for row in requirements:
        extra = "".join(re.findall(r"""extra *== *['"]([^'"]+)""", row["marker"])[:1])
        if applies(row["marker"], environment, facts, extra) and not re.search("dev|test|doc|lint|^ci$", extra):
            in_force.append(row)
    met = {(row["package"], row["requires"]) for row in in_force if row["installed"] and not is_unmet(row)}
    return [
        row
        for row in in_force
        if not row["installed"] or is_unmet(row)
        if "extra" not in row["marker"] or (row["package"], row["requires"]) not in met
    ]


def _matters(library: NotFound, error: str, facts: Facts) -> bool:
    """Programs look for many optional plugins, and with no GPU the driver is rightly absent."""
    name = os.path.basename(library["name"])
    if is_driver_library(name) and not gpus_for_cuda(facts):
        return False
    return library["is_linked"] or name in error or is_driver_library(name) or component_of(name) in _ESSENTIAL
