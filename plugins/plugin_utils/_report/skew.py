"""fleet-skew: hosts of one group that load another NCCL, cuDNN or driver than their neighbours."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.commands import PlaybookTarget, command_for
from .._findings.finding import INFO, WARNING
from .._findings.fixes import Fix
from .._fixes.playbook_options import for_its_store
from .._model.evidence import line, listed
from .schema import FleetFinding, HostEntry
from .text import counted, few_hosts, limit_for
from .usage import Use, uses

_TITLES = {"nccl": "NCCL", "cudnn": "cuDNN", "driver": "driver"}
_SAID_BETTER_BY = {
    "cudnn": ("cudnn-older-than-build", "mixed-install"),
    "driver": ("driver-too-old", "driver-mismatch"),
}
_MAX_VARIANTS = 4
Versions = tuple[str, ...]
Identity = tuple[str, str, frozenset[str]]  # a host, a component, and the files of it that are loaded


class Topic(NamedTuple):
    """What is compared. Hosts that lack it, such as an environment that only some have, take no part."""

    component: str
    subject: str | None = None  # the environment or program; None for the system
    framework: str | None = None


class Reading(NamedTuple):
    facts: Facts
    versions: Versions
    uses: Sequence[Use] = ()


def fleet_skew(
    hosts: Mapping[str, HostEntry], groups: Mapping[str, Sequence[str]], inventories: Sequence[str]
) -> list[FleetFinding]:
    """Reports each differing copy once, for the smallest group that shows it, so that it never gets two fixes."""
    readings = {name: _readings(entry["facts"]) for name, entry in hosts.items() if entry["facts"]}
    told = {
        _identity(name, topic, reading)
        for name, its in readings.items()
        for topic, reading in its.items()
        if _has_its_own_finding(hosts[name], topic)
    }
    findings: list[FleetFinding] = []
    for group in sorted(groups, key=lambda name: len(groups[name])):
        by_topic: dict[Topic, dict[str, Reading]] = defaultdict(dict)
        for host in groups[group]:
            for topic, reading in readings.get(host, {}).items():
                by_topic[topic][host] = reading
        for topic, seen in by_topic.items():
            findings += _findings(group, topic, seen, told, inventories)
    return findings


def skew_by_host(findings: Sequence[FleetFinding]) -> Mapping[str, list[FleetFinding]]:
    """Any other host maps to an empty list."""
    by_host = defaultdict(list)
    for finding in findings:
        for host in finding["hosts"]:
            by_host[host].append(finding)
    return by_host


def _findings(
    group: str, topic: Topic, seen: Mapping[str, Reading], told: set[Identity], inventories: Sequence[str]
) -> Iterator[FleetFinding]:
    """One finding for each distinct fix, since a fix must work on all the hosts that it is printed for."""
    counts = Counter(reading.versions for reading in seen.values())
    usual = max(counts, key=lambda versions: (counts[versions], [*map(_versions.parse, versions)]))
    alike = {host: reading for host, reading in seen.items() if reading.versions == usual}
    model = next(iter(alike.values()))
    by_fix: dict[Fix, dict[str, Reading]] = defaultdict(dict)
    for host, reading in seen.items():
        if host not in alike and _identity(host, topic, reading) not in told:
            told.add(_identity(host, topic, reading))
            by_fix[for_its_store(_fix_for(reading, model), reading.facts)][host] = reading
    as_usual = list(_evidence("usual", alike)) if by_fix else []
    for number, (fix, odd) in enumerate(by_fix.items(), 1):
        yield {
            "id": "fleet-skew",
            "key": " ".join(filter(None, ("fleet-skew", group, *topic, f"#{number}" if number > 1 else ""))),
            "severity": WARNING,
            "hosts": list(odd),
            "group": group,
            "component": topic.component,
            "subject": topic.subject,
            "message": _message(topic, group, odd, usual, len(alike)),
            "evidence": [*_evidence("odd", odd), *as_usual],
            "fix": command_for(fix, PlaybookTarget(limit_for(odd), inventories)),
            "fix_steps": fixes.fix_as_data(fix),
            "since": "",  # the memory fills in both
            "since_by_host": {},
        }


def _identity(host: str, topic: Topic, reading: Reading) -> Identity:
    return host, topic.component, frozenset(use.copy["path"] for use in reading.uses)


def _has_its_own_finding(entry: HostEntry, topic: Topic) -> bool:
    """The host's own finding names the version that is needed, so it is better than a comparison with other hosts."""
    return any(
        it["id"] in _SAID_BETTER_BY.get(topic.component, ())
        and it["severity"] != INFO
        and (topic.component == "driver" or it["subject"] == topic.subject)
        for it in entry["findings"]
    )


def _readings(facts: Facts) -> dict[Topic, Reading]:
    found: dict[Topic, list[Use]] = defaultdict(list)
    for use in uses(facts):
        if use.component in _TITLES:
            framework = use.consumer.framework
            found[Topic(use.component, use.consumer.subject, framework["name"] if framework else None)].append(use)
    readings = {
        topic: Reading(facts, tuple(sorted({use.version for use in its}, key=_versions.parse)), its)
        for topic, its in found.items()
    }
    return {**readings, Topic("driver"): Reading(facts, (facts["driver"]["version"],))} if facts["driver"] else readings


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


def _evidence(label: str, seen: Mapping[str, Reading]) -> Iterator[str]:
    variants: dict[Versions, list[str]] = defaultdict(list)
    for host, reading in seen.items():
        variants[reading.versions].append(host)
    for versions, hosts in list(variants.items())[:_MAX_VARIANTS]:
        yield line(label, f"{listed(versions)} on {few_hosts(hosts)}")
        for use in seen[hosts[0]].uses:
            yield from use.consumer.show(use.load) if use.load else [line("loads", use.copy["path"])]


def _fix_for(reading: Reading, model: Reading) -> Fix:
    """The driver has no uses, and so gets no fix."""
    if len(reading.uses) != 1 or len(model.uses) != 1:
        return ()
    (use,), (wanted,) = reading.uses, model.uses
    if use.consumer.title != wanted.consumer.title:  # another release of the framework pins another library
        return ()
    if use.load and use.load["entry"]:
        same_folder = wanted.load and use.load["entry"] == wanted.load["entry"]
        return () if same_folder else fixes.library_path_without(use.consumer, [use.load["entry"]])
    return fixes.replace_copy(use.consumer, use.copy, use.component, f"=={wanted.version}")
