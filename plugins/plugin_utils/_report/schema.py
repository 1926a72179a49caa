"""report.json, as types. docs/report.schema.json says the same to other programs."""

from __future__ import annotations

from typing import TypedDict

from .._jobs.result import HostResult

SCHEMA = 1


class HostEntry(HostResult):
    name: str
    groups: list[str]
    versions: dict[str, list[str]]
    verdict: str | None


class FleetFinding(TypedDict):
    id: str
    key: str
    severity: str
    hosts: list[str]
    group: str
    component: str
    subject: str | None
    message: str
    evidence: list[str]
    fix: str | None


class Fleet(TypedDict):
    findings: list[FleetFinding]


class Report(TypedDict):
    schema: int
    run: str
    check_mode: bool
    labels: dict[str, str]
    inventories: list[str]  # the sources that fixes name
    fleet: Fleet
    hosts: dict[str, HostEntry]
