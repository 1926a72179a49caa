"""From a host's facts to its findings. Pure, so it works on cached facts too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from . import absence, apt, builds, files, hardware, versions, wheels
from .consumers import Consumer, Row, frameworks_in, program, system, title_of
from .finding import ERROR, SEVERITIES, WARNING, Finding, line
from .fixes import Target

_OF_THE_HOST = (
    hardware.driver_mismatch,
    wheels.wheel_clobbered,
    files.soname_mismatch,
    files.broken_links,
    files.header_mismatch,
    builds.nvcc_mismatch,
    builds.headers_missing,
    apt.apt_source_conflict,
    apt.apt_drift,
    wheels.bundled_libraries,
)
_OF_A_CONSUMER = (
    versions.cudnn_older_than_build,
    versions.mixed_install,
    versions.symbols_and_versions,
    absence.not_found,
    absence.unloadable,
    hardware.driver_too_old,
    hardware.gpu_unsupported,
)


def diagnose(facts: Row, target: Target) -> list[Finding]:
    findings = [finding for rule in _OF_THE_HOST for finding in rule(facts, target)]
    others = [system(facts), *map(program, facts["binaries"])]
    for consumer in others:
        findings += _of(consumer, facts, target)
    for environment in facts["environments"]:
        findings += _of_environment(environment, facts, target)
        others += frameworks_in(environment) or [
            Consumer(environment["path"], environment["path"], {}, [], environment["library_path"])
        ]
    # One line in a profile reaches every consumer, and is one finding.
    stubs = [finding for consumer in others for finding in hardware.stub_driver(consumer, facts, target)]
    findings += {finding.evidence[0]: finding for finding in reversed(stubs)}.values()
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def errors_of(consumer: Consumer, facts: Row, target: Target) -> list[Finding]:
    return [finding for finding in _of(consumer, facts, target) if finding.severity == ERROR]


def _of(consumer: Consumer, facts: Row, target: Target) -> list[Finding]:
    return [finding for rule in _OF_A_CONSUMER for finding in rule(consumer, facts, target)]


def _of_environment(environment: Row, facts: Row, target: Target) -> Iterator[Finding]:
    """A fault that depends on the order of imports is a warning that names the order."""
    consumers = frameworks_in(environment)
    alone = [_of(consumer, facts, target) for consumer in consumers]
    for consumer, its_own in zip(consumers, alone, strict=True):
        findings = list(its_own)
        for other, the_others in zip(environment["frameworks"], alone, strict=True):
            later = consumer.after(other)
            if later is None:
                continue
            then = _of(later, facts, target)
            remaining = {finding.id for finding in then}
            findings = [finding if finding.id in remaining else _cured_by(finding, other) for finding in findings]
            known = {finding.id for finding in findings} | {
                item.id for item in the_others if item.id == "mixed-install"
            }
            findings += [_caused_by(finding, other) for finding in then if finding.id not in known]
        yield from findings


def _caused_by(finding: Finding, other: Row) -> Finding:
    order = line("order", f"it is not affected if it uses the GPU before {title_of(other)} is imported")
    message = f"if {title_of(other)} is imported first, {finding.message}"
    return replace(finding, severity=WARNING, message=message, evidence=[*finding.evidence, order])


def _cured_by(finding: Finding, other: Row) -> Finding:
    if finding.severity != ERROR or not finding.id.startswith("library-"):
        return finding
    return replace(finding, severity=WARNING, message=f"unless {title_of(other)} is imported first, {finding.message}")
