"""From a host's facts to its findings. Pure, so it works on cached facts too."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._model.facts import Facts
from ...module_utils._model.framework import FrameworkFacts
from . import (
    absence,
    apt,
    builds,
    driver,
    extensions,
    files,
    frameworks,
    hardware,
    inspection,
    pairs,
    stacks,
    versions,
    wheels,
)
from .consumers import ENVIRONMENT, FRAMEWORK, PROGRAM, SYSTEM, Consumer, consumers_of, rule_of, title_of
from .copies import Copies
from .evidence import line
from .finding import ERROR, SEVERITIES, WARNING, Finding
from .together import choose_fixes

_RULES = [
    it.RULES
    for it in (driver, inspection, wheels, files, builds, apt, versions, absence, hardware, frameworks, pairs, stacks)
]
_OF_THE_HOST = [rule for rules in _RULES for rule in rules.of_the_host]
_OF_A_CONSUMER = [rule for rules in _RULES for rule in rules.of_a_consumer]


def diagnose(facts: Facts) -> list[Finding]:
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
        # What a build lacks is beside the point while it lies over the one that belongs there.
        misplaced = wheels.misplaced(environment, seen)
        judged = [it for it in neighbours if it.framework and it.framework["package"] not in misplaced]
        findings += _of_environment(judged, seen)
        findings += extensions.findings_in(environment, neighbours[0].key, seen)
    # One line in a profile reaches every consumer, and is one finding.
    stubs = [finding for consumer in [*others, *in_environments] for finding in driver.stub_driver(consumer, facts)]
    findings += {finding.about: finding for finding in reversed(stubs)}.values()
    return choose_fixes(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)), facts)


def errors_of(consumer: Consumer, facts: Facts) -> list[Finding]:
    return [finding for finding in _of(consumer, facts) if finding.severity == ERROR]


def _of(consumer: Consumer, facts: Facts) -> list[Finding]:
    return [replace(finding, consumer=consumer.key) for rule in _OF_A_CONSUMER for finding in rule(consumer, facts)]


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
    """`then` are the findings after the event, which may have loaded what was missing."""
    remaining = {finding.id for finding in then}
    return [
        replace(finding, severity=WARNING, message=f"unless {event} first, {finding.message}")
        if finding.severity == ERROR and finding.id.startswith("library-") and finding.id not in remaining
        else finding
        for finding in findings
    ]
