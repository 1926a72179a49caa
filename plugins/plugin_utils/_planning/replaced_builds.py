"""What the builds of a plan push aside among those that we installed before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._model.build import slot_of
from ...module_utils._model.records import PackageSet
from .._knowledge.tables import components, is_for_builds
from .host import Host, OwnBuild, is_packaged
from .plan import KEEP, Step
from .removal import removal_of


def in_same_slot(host: Host, component: str, version: str) -> list[OwnBuild]:
    return [
        old for old in host.own_builds(component) if slot_of(component, old["version"]) == slot_of(component, version)
    ]


def with_displaced(steps: Sequence[Step], host: Host) -> list[Step]:
    steps = [*steps, *_of_other_source(steps, host)]
    for leader in [step for step in steps if step.package_set and step.package_set["dev"]]:
        if leader in steps and not components()[leader.component].in_toolkit:
            steps = _without_other_headers(steps, leader, host)
    return list(steps)


def _of_other_source(steps: Sequence[Step], host: Host) -> Iterator[Step]:
    """The store and the package manager each replace their own builds, but not the other's."""
    for step in (step for step in steps if step.is_ours):
        for old in in_same_slot(host, step.component, step.version):
            if is_packaged(old) != bool(step.package_set):
                yield removal_of(old, f"the build from {step.source} takes its place")


def _without_other_headers(steps: Sequence[Step], leader: Step, host: Host) -> list[Step]:
    """The -dev packages of two majors claim the same files, so the other major keeps only its runtime."""
    planned = {slot_of(step.component, step.version) for step in steps}
    unnamed = [
        Step(
            old["component"],
            old["version"],
            old["cuda"],
            old["source"],
            KEEP,
            "it stays",
            package_set=package_set_of(old),
        )
        for old in host.own_builds(leader.component)
        if is_packaged(old) and old["dev"] and slot_of(old["component"], old["version"]) not in planned
    ]

    def runtime_only(step: Step) -> Step:
        its = step.package_set
        if step is leader or step.component != leader.component or not (its and its["dev"]):
            return step
        packages = [package for package in its["packages"] if not is_for_builds(package["name"])]
        why = f"{step.why}; the headers are those of {leader.version}"
        return replace(step, why=why, package_set={**its, "dev": False, "static": False, "packages": packages})

    return [runtime_only(step) for step in [*steps, *unnamed]]


def package_set_of(build: PackageSet) -> PackageSet:
    return {
        "component": build["component"],
        "version": build["version"],
        "cuda": build["cuda"],
        "dev": build["dev"],
        "static": build["static"],
        "packages": build["packages"],
    }
