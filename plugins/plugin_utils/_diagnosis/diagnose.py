"""From a host's facts to its findings. The rules read nothing else."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._model.environment import FrameworkFacts
from ...module_utils._model.facts import Facts
from .._findings.finding import ERROR, SEVERITIES, WARNING, Finding
from .._fixes.choose import IndexFor, choose_fixes
from .._model.consumers import (
    ENVIRONMENT,
    FRAMEWORK,
    PROGRAM,
    SYSTEM,
    Consumer,
    Copies,
    consumers_of,
    rule_of,
    title_of,
)
from .._model.evidence import line
from . import (
    apt,
    compilers,
    extensions,
    files,
    frameworks,
    gpu_packages,
    hardware,
    inspection,
    job_limits,
    missing_libraries,
    stores,
    wheels,
    wrong_versions,
)
from .driver import libraries

# Findings of one severity come in this order.
_FILES = (
    *(libraries, inspection, wheels, files, stores, compilers, apt),
    *(wrong_versions, missing_libraries, hardware, frameworks, gpu_packages, job_limits),
)
_OF_THE_HOST = [rule for file in _FILES for rule in file.RULES.of_the_host]
_OF_A_CONSUMER = [rule for file in _FILES for rule in file.RULES.of_a_consumer]


def diagnose(facts: Facts, index_for: IndexFor | None = None) -> list[Finding]:
    """With a package index for each environment, the fixes name releases that exist."""
    return choose_fixes(apply_rules(facts), facts, apply_rules, index_for)


def apply_rules(facts: Facts) -> list[Finding]:
    """The most severe come first. Their fixes are only proposals so far."""
    findings = [finding for rule in _OF_THE_HOST for finding in rule(facts)]
    others = [*consumers_of(facts, SYSTEM), *consumers_of(facts, PROGRAM)]
    for consumer in others:
        findings += _of(consumer, facts)
    in_environments = consumers_of(facts, FRAMEWORK, ENVIRONMENT)
    copies = Copies(facts)
    for _, group in itertools.groupby(in_environments, key=lambda consumer: id(consumer.environment)):
        neighbours = list(group)
        environment = neighbours[0].environment
        assert environment is not None
        seen = copies.seen_from(environment)
        # Skip a framework whose wheel overwrote another: until that is fixed, its other findings do not matter.
        misplaced = wheels.misplaced(environment, seen)
        judged = [it for it in neighbours if it.framework and it.framework["package"] not in misplaced]
        findings += _of_environment(judged, seen)
        findings += extensions.findings_in(environment, neighbours[0].key, seen)
    # One line in a profile affects every consumer, so report each stub once.
    stubs = [finding for consumer in [*others, *in_environments] for finding in libraries.stub_driver(consumer, facts)]
    findings += {finding.about: finding for finding in reversed(stubs)}.values()
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def errors_of(consumer: Consumer, facts: Facts) -> list[Finding]:
    return [finding for finding in _of(consumer, facts) if finding.severity == ERROR]


def _of(consumer: Consumer, facts: Facts) -> list[Finding]:
    return [replace(finding, consumer=consumer) for rule in _OF_A_CONSUMER for finding in rule(consumer, facts)]


def _of_environment(consumers: Sequence[Consumer], facts: Facts) -> Iterator[Finding]:
    """A fault that depends on the order of imports is a warning that names the order."""
    neighbours = [consumer.framework for consumer in consumers if consumer.framework]
    alone = [_of(consumer, facts) for consumer in consumers]
    for consumer, its_own in zip(consumers, alone, strict=True):
        findings = list(its_own)
        for other, the_others in zip(neighbours, alone, strict=True):
            later = consumer.after(other)
            if later is None:
                continue
            then = _of(later, facts)
            findings = _with_cures(findings, then, f"{title_of(other)} is imported")
            known = {finding.id for finding in findings} | {
                item.id for item in the_others if item.id == "mixed-install"
            }
            findings += [_caused_by(finding, other) for finding in then if finding.id not in known]
        if consumer.framework:
            for call in rule_of(consumer.framework).get("calls", ()):
                if later := consumer.after(call):
                    findings = _with_cures(findings, _of(later, facts), f"{call} is called")
        yield from findings


def _caused_by(finding: Finding, other: FrameworkFacts) -> Finding:
    order = line("order", f"it is not affected if it uses the GPU before {title_of(other)} is imported")
    message = f"if {title_of(other)} is imported first, {finding.message}"
    return replace(finding, severity=WARNING, message=message, evidence=[*finding.evidence, order])


def _with_cures(findings: Sequence[Finding], then: Sequence[Finding], event: str) -> list[Finding]:
    """Downgrades a missing library to a warning if the event loads it. `then` are the findings after the event."""
    remaining = {finding.id for finding in then}
    return [
        replace(finding, severity=WARNING, message=f"unless {event} first, {finding.message}")
        if finding.severity == ERROR and finding.id.startswith("library-") and finding.id not in remaining
        else finding
        for finding in findings
    ]
