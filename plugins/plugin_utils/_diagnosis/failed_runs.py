"""A run finds a fault and the model explains it. Where the two differ, the run is right."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ...module_utils._model.check import FAILED, PASSED, CheckEntry
from ...module_utils._model.environment import EnvironmentFacts, Extension, FrameworkFacts
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Load
from .._findings.finding import ERROR, INFO, OF_EVERY_GPU_JOB, SEVERITIES, WARNING, Finding
from .._fixes.choose import IndexFor, choose_fixes
from .._model.consumers import rule_of
from .._model.evidence import line
from .._model.gpu_packages import Package, packages_in
from .diagnose import apply_rules
from .error_texts import SIGNS, findings_named_by, sign_in
from .failures import findings_from
from .job_limits import tight_limits
from .run_hints import Hint, hints_from

Traced = TypeVar("Traced", FrameworkFacts, Extension)
# These keep a package's code from loading, so they explain its failure whatever the error says.
_STOP_LOADING = {"library-missing", "library-unreachable", "soname-mismatch", "symbol-missing", "glibc-too-old"}
_STOP_LOADING |= {"extension-mismatch", "wheel-clobbered", "mixed-install"}
RUN_OF = "run of"  # in the key of a finding that only a run has shown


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
    hints = list(hints_from(causes, check["detail"], environment, facts)) if causes else []
    said = line("run", f"{title} fails {check['detail']}")
    explaining = next((it for it in findings if _explains(it, check, package)), None)
    if explaining:
        sure = [it for it in hints if it.is_sure]
        proven = replace(
            explaining,
            severity=ERROR,
            evidence=list(dict.fromkeys([*explaining.evidence, said, *(it.text for it in sure)])),
            proposals=[*(fix for it in sure for fix in it.fixes), *explaining.candidates],
        )
        return [proven if it is explaining else it for it in findings]
    if package is None:
        hints += [Hint(line("maybe", cause.text), [cause.fix]) for cause in tight_limits(environment, facts)]
    name = check.get("finding") or sign_in(check["detail"])
    who = f"{title} in {environment['path']}"
    lines = [line("error", check["detail"]), *(it.text for it in hints)]
    # Another package brought this one along, and imports without it. A job may never use it.
    severity = WARNING if package and not package.known and package.parts[0]["is_brought"] else ERROR
    about = f"{RUN_OF} {check.get('package')}"
    message = f"{who} fails {check['detail'].partition(':')[0].partition(',')[0]}"
    proposals = [fix for it in hints for fix in it.fixes]
    failure = Finding("run-failed", severity, environment["path"], message, lines, about=about, proposals=proposals)
    return [*findings, replace(failure, id=name, message=f"{who} {SIGNS[name].means}") if name else failure]


def _explains(finding: Finding, check: CheckEntry, package: Package | None) -> bool:
    if finding.severity == INFO or not (finding.subject == check["subject"] or finding.id in OF_EVERY_GPU_JOB):
        return False
    is_named = finding.id in findings_named_by(check["detail"])
    if finding.id in OF_EVERY_GPU_JOB:
        return is_named or (finding.severity == ERROR and check["needs_gpu"])
    if finding.about.startswith(RUN_OF):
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
