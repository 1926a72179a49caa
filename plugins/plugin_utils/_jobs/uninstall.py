"""Removes all that the collection put on a host, and puts back what it moved. docs/uninstall.md lists it."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._model.facts import Facts
from ...module_utils._model.records import ENVIRONMENT, JOURNAL, PACKAGES, STORE
from .._planning.host import Host
from .._planning.removal import removal_of
from .._planning.runs import require_readable, require_readable_repairs
from .job import Job
from .machine import Uninstall


def uninstall(job: Job, remove_driver: Callable[[Job], None] | None = None) -> None:
    facts, settings = job.observe(), job.settings
    is_rootless = not settings.system_wide
    kinds = [JOURNAL, STORE] if is_rootless else [JOURNAL, STORE, PACKAGES]
    require_readable(facts, kinds, is_rootless=is_rootless, any_store=not is_rootless)
    environments = _repaired_environments(facts, is_rootless)
    require_readable_repairs(facts, environments)
    change = Uninstall(
        job.run,
        when_busy=settings.when_busy,
        system_wide=settings.system_wide,
        environments=environments,
        driver_leaves=remove_driver is not None,
    )
    builds = Host(facts, system_wide=settings.system_wide).builds
    job.result["request"] = "uninstall"
    if remove_driver:  # it goes first, since its packages may need the repository
        job.rehearse(job.machine.uninstall, change)
        remove_driver(job)
        job.result["request"] = "uninstall, with the driver"
    job.result["plan"] += [removal_of(build, "asked to uninstall").entry() for build in builds]
    job.apply(job.machine.uninstall, change)


def _repaired_environments(facts: Facts, is_rootless: bool) -> list[str]:
    """A repair that another user made is theirs, unless its environment is named."""
    named = [environment["path"] for environment in facts["environments"] if environment["named"]]
    ours = [
        str(part["path"])
        for run in facts["runs"]
        for part in run["parts"]
        if part["kind"] == ENVIRONMENT and not part["someone_elses"] and (part["writable"] or not is_rootless)
    ]
    return list(dict.fromkeys([*named, *ours]))
