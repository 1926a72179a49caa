"""Removes all that the collection put on a host, and puts back what it moved. docs/uninstall.md lists it."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import ENVIRONMENT, JOURNAL, PACKAGES, STORE, RunPart
from .._planning.host import Host
from .._planning.removal import removal_of
from .._planning.runs import require_readable, require_readable_repairs
from .job import Job
from .machine import StoreChange, Uninstall


def uninstall(job: Job, remove_driver: Callable[[Job], None] | None = None) -> None:
    facts, settings = job.observe(), job.settings
    is_rootless = not settings.system_wide
    kinds = [JOURNAL, STORE] if is_rootless else [JOURNAL, STORE, PACKAGES]
    require_readable(facts, kinds, is_rootless=is_rootless, any_store=not is_rootless)
    environments = _repaired_environments(facts, is_rootless)
    require_readable_repairs(facts, environments)
    stores = [_purge_of(prefix, job) for prefix in _stores(facts, is_rootless)]
    rest = Uninstall(
        job.run,
        when_busy=settings.when_busy,
        stacks_root=settings.stacks_root,
        host=job.target.host,
        system_wide=settings.system_wide,
        environments=environments,
        driver_leaves=remove_driver is not None,
    )
    job.result["request"] = "uninstall"
    if not job.check_mode:
        for store in stores:
            job.rehearse(job.machine.store, store)
        job.rehearse(job.machine.uninstall, rest)
    if remove_driver:  # it goes first, since its packages may need the repository
        remove_driver(job)
        job.result["request"] = "uninstall, with the driver"
        if job.result["error"]:
            return
    builds = Host(facts, system_wide=settings.system_wide).builds
    job.result["plan"] += [removal_of(build, "asked to uninstall").entry() for build in builds]
    # The stores go before the packages, since they may have links and moved files in a toolkit's folders.
    for store in stores:
        job.apply(job.machine.store, store)
    job.apply(job.machine.uninstall, rest)


def _stores(facts: Facts, is_rootless: bool) -> list[str]:
    """The one that is named, and every one that has been used system-wide."""
    prefix = facts["store"]["prefix"]
    if is_rootless and facts["store"]["system_wide"]:
        raise GpuFleetError(
            f"The store in {prefix} is system-wide, and gpu_system_wide is false, so nothing was changed. "
            "Leave gpu_system_wide out, or name a store of your own in gpu_prefix."
        )
    others = [] if is_rootless else [str(part["path"]) for part in _parts(facts, STORE) if part["system_wide"]]
    return list(dict.fromkeys([prefix, *others]))


def _purge_of(prefix: str, job: Job) -> StoreChange:
    settings = job.settings
    return StoreChange(
        job.run,
        "purged",
        when_busy=settings.when_busy,
        prefix=prefix,
        system_wide=settings.system_wide,
        timeout=settings.verify_timeout,
    )


def _repaired_environments(facts: Facts, is_rootless: bool) -> list[str]:
    """A repair that another user made is theirs, unless its environment is named."""
    named = [environment["path"] for environment in facts["environments"] if environment["named"]]
    ours = [it for it in _parts(facts, ENVIRONMENT) if not it["someone_elses"] and (it["writable"] or not is_rootless)]
    return list(dict.fromkeys([*named, *(str(part["path"]) for part in ours)]))


def _parts(facts: Facts, kind: str) -> list[RunPart]:
    return [part for run in facts["runs"] for part in run["parts"] if part["kind"] == kind]
