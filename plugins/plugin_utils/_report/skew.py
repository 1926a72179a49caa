"""fleet-skew: hosts of one group that load another NCCL, cuDNN or driver than their neighbours."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from .._diagnosis import fixes
from .._diagnosis.commands import Target, command_for
from .._diagnosis.evidence import line, listed
from .._diagnosis.finding import WARNING
from .._diagnosis.fixes import Fix
from .schema import FleetFinding, HostEntry
from .text import counted, few_hosts
from .usage import Use, uses

_TITLES = {"nccl": "NCCL", "cudnn": "cuDNN", "driver": "driver"}
_MAX_VARIANTS = 4
Versions = tuple[str, ...]


class Topic(NamedTuple):
    """What is compared. Hosts that lack it, such as an environment that only some have, take no part."""

    component: str
    subject: str | None = None  # the environment or program; None for the system
    framework: str | None = None


class Reading(NamedTuple):
    versions: Versions
    uses: Sequence[Use] = ()


def fleet_skew(
    hosts: Mapping[str, HostEntry], groups: Mapping[str, Sequence[str]], inventories: Sequence[str]
) -> list[FleetFinding]:
    """A difference that shows in several groups, or for several consumers, is one finding."""
    readings = {name: _readings(entry["facts"]) for name, entry in hosts.items() if entry["facts"]}
    findings: dict[Any, FleetFinding] = {}
    for group in sorted(groups, key=lambda name: len(groups[name])):
        by_topic: dict[Topic, dict[str, Reading]] = defaultdict(dict)
        for host in groups[group]:
            for topic, reading in readings.get(host, {}).items():
                by_topic[topic][host] = reading
        for topic, seen in by_topic.items():
            counts = Counter(reading.versions for reading in seen.values())
            usual = max(counts, key=lambda versions: (counts[versions], [*map(_versions.parse, versions)]))
            odd = {host: reading for host, reading in seen.items() if reading.versions != usual}
            key = (topic.component, usual, *sorted((host, reading.versions) for host, reading in odd.items()))
            if odd and key not in findings:
                model = next(reading for reading in seen.values() if reading.versions == usual)
                findings[key] = {
                    "id": "fleet-skew",
                    "key": " ".join(filter(None, ("fleet-skew", group, *topic))),
                    "severity": WARNING,
                    "hosts": list(odd),
                    "group": group,
                    "component": topic.component,
                    "subject": topic.subject,
                    "message": _message(topic, group, odd, usual, counts[usual]),
                    "evidence": list(_evidence(seen, usual)),
                    "fix": command_for(_fix(odd, model), Target(",".join(odd), inventories)),
                }
    return list(findings.values())


def _readings(facts: Facts) -> dict[Topic, Reading]:
    found: dict[Topic, list[Use]] = defaultdict(list)
    for use in uses(facts):
        if use.component in _TITLES:
            framework = use.consumer.framework
            found[Topic(use.component, use.consumer.subject, framework["name"] if framework else None)].append(use)
    readings = {
        topic: Reading(tuple(sorted({use.version for use in its}, key=_versions.parse)), its)
        for topic, its in found.items()
    }
    return {**readings, Topic("driver"): Reading((facts["driver"]["version"],))} if facts["driver"] else readings


def _message(topic: Topic, group: str, odd: Mapping[str, Reading], usual: Versions, others: int) -> str:
    versions = sorted({version for reading in odd.values() for version in reading.versions}, key=_versions.parse)
    theirs = f"{_TITLES[topic.component]} {listed(versions)}"
    if topic.subject:
        who = f"{topic.framework} in {topic.subject}" if topic.framework else topic.subject
        start = f"{who} loads {theirs} on {few_hosts(list(odd))}"
    else:
        start = f"{few_hosts(list(odd))} {'loads' if len(odd) == 1 else 'load'} {theirs}"
    neighbours = counted(others, "other host") + ("" if group in ("all", "ungrouped") else f" of {group}")
    return f"{start}, against {listed(usual)} on {neighbours}"


def _evidence(seen: Mapping[str, Reading], usual: Versions) -> Iterator[str]:
    variants: dict[Versions, list[str]] = defaultdict(list)
    for host, reading in seen.items():
        variants[reading.versions].append(host)
    for versions in [*[key for key in variants if key != usual][:_MAX_VARIANTS], usual]:
        yield line("usual" if versions == usual else "odd", f"{listed(versions)} on {few_hosts(variants[versions])}")
        for use in seen[variants[versions][0]].uses:
            yield from use.consumer.show(use.load) if use.load else [line("loads", use.copy["path"])]


def _fix(odd: Mapping[str, Reading], model: Reading) -> Fix:
    """Only where one command serves them all. The driver is not ours to change."""
    commands = {_fix_for(reading, model) for reading in odd.values()}
    return commands.pop() if len(commands) == 1 else ()


def _fix_for(reading: Reading, model: Reading) -> Fix:
    if len(reading.uses) != 1 or len(model.uses) != 1:
        return ()
    (use,), (wanted,) = reading.uses, model.uses
    if use.consumer.title != wanted.consumer.title:  # another release of the framework pins another library
        return ()
    if use.load and use.load["entry"]:
        same_folder = wanted.load and use.load["entry"] == wanted.load["entry"]
        return () if same_folder else fixes.library_path_without(use.consumer, [use.load["entry"]])
    return fixes.replace_copy(use.consumer, use.copy, use.component, f"=={wanted.version}")
