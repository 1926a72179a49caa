"""What would this break? The plan as files for the loader model, and the comparison of the host before and after."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from ...module_utils import _versions
from ...module_utils._families import FAMILIES
from .._catalog.compatibility import cudnn_parts
from .._catalog.tables import components, table
from .._diagnosis.consumers import Consumer, frameworks_in, program
from .._diagnosis.diagnose import errors_of
from .._diagnosis.finding import Finding
from .._diagnosis.fixes import Target
from .host import Row
from .plan import INSTALL, KEEP, Plan, Step


def planned_files(plan: Plan, facts: Row, settings: Row) -> list[dict[str, Any]]:
    """The value for the option `planned` of gpu_facts. Empty if nothing on the host could be affected."""
    if not any(consumer.loads for consumer in _consumers(facts)):
        return []
    rows = []
    for step in (step for step in plan.steps if step.action != KEEP and step.component in FAMILIES):
        folder, sonames = _folder(step, facts), _sonames(step) if step.action == INSTALL else []
        row = {"component": step.component, "version": step.version, "folder": folder, "sonames": sonames}
        in_cache = "first" if step.archive else "last"
        rows.append({**row, "in_cache": in_cache if settings["system_wide"] else None})
    return rows


def _folder(step: Step, facts: Row) -> str:
    if step.archive:
        return str(posixpath.join(facts["store"]["prefix"], "current/lib64"))
    if components()[step.component].in_toolkit:
        return f"/usr/local/cuda-{_versions.shorten(step.cuda, 2)}/lib64"
    return f"/usr/lib/{facts['os']['architecture']}-linux-gnu"


def _sonames(step: Step) -> list[str]:
    listed = table("frameworks")["sonames"].get(_versions.major(step.cuda), {}).get(step.component)
    stems = [FAMILIES[step.component].stem, *(cudnn_parts(step.version) if step.component == "cudnn" else [])]
    return list(listed or [f"{stem}.so.{_versions.major(step.version)}" for stem in stems])


def _consumers(facts: Row) -> list[Consumer]:
    in_environments = [consumer for environment in facts["environments"] for consumer in frameworks_in(environment)]
    return [*in_environments, *map(program, facts["binaries"])]


def _errors(facts: Row, target: Target) -> dict[str, list[Finding]]:
    return {consumer.title: errors_of(consumer, facts, target) for consumer in _consumers(facts)}


def breakage(before: Row, after: Row, target: Target) -> list[Finding]:
    """The errors of what has none today."""
    working = [title for title, errors in _errors(before, target).items() if not errors]
    later = _errors(after, target)
    return [error for title in working for error in later.get(title, [])]


def refusal(errors: Sequence[Finding]) -> str:
    said = "; ".join(f"{error.message} [{error.id}]" for error in errors)
    return (
        f"This plan would break what works today, so nothing was changed. Afterwards, {said}. "
        "Choose a version that suits them, or set gpu_allow_breakage=true."
    )


def in_vain(plan: Plan, facts: Row, target: Target) -> Iterator[str]:
    """`facts` are those of the host as the plan leaves it."""
    for consumer in _consumers(facts) if any(step.component == "cudnn" for step in plan.steps) else ():
        load = consumer.cudnn()
        is_too_old = any(error.id == "cudnn-older-than-build" for error in errors_of(consumer, facts, target))
        if is_too_old and load and load["origin"] in ("pip", "conda"):
            yield (
                f"This plan cannot help {consumer.title}: its own {load['package']} {load['version']} comes before "
                f"the system's cuDNN. Run: {target.playbook('repair', gpu_environments=str(consumer.subject))}"
            )
