"""Which run a rollback undoes, and whether it can."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import is_within
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import (
    DONE,
    DRIVER,
    ENVIRONMENT,
    JOURNAL,
    PACKAGES,
    STORE,
    SUPERSEDED,
    UNREADABLE,
    RunFacts,
    RunPart,
)
from ...module_utils._runs import SYSTEM_JOURNAL
from .._settings import Settings


def require_readable(facts: Facts, kinds: Sequence[str], *, is_rootless: bool = False, any_store: bool = False) -> None:
    """What such a record holds is unknown, so any decision would rest on a false picture of the host."""
    messages = [
        record["message"]
        for record in facts["unreadable_records"]
        if record["kind"] in kinds
        and (record["kind"] != STORE or any_store or is_within(record["file"], facts["store"]["prefix"]))
        and not (is_rootless and record["file"] == SYSTEM_JOURNAL)
    ]
    if messages:
        raise GpuFleetError(f"Nothing was changed: {' '.join(messages)}")


def require_readable_repairs(facts: Facts, environments: Collection[str]) -> None:
    theirs = [it for it in facts["unreadable_records"] if any(is_within(it["file"], path) for path in environments)]
    if theirs:
        raise GpuFleetError(f"Nothing was changed: {theirs[0]['message']}")


def run_to_undo(facts: Facts, settings: Settings) -> RunFacts | None:
    """The last one, or the one named. One that was undone still counts, so that no rollback goes further back."""
    is_rootless = not settings.system_wide or _names_a_store_apart(facts)
    kinds = [JOURNAL, STORE] if is_rootless else [JOURNAL, STORE, PACKAGES, DRIVER]
    require_readable(facts, kinds, is_rootless=is_rootless, any_store=not is_rootless)
    named = {environment["path"] for environment in facts["environments"] if environment["named"]}
    require_readable_repairs(facts, named)

    def concerns_us(part: RunPart) -> bool:
        if part["someone_elses"] or (is_rootless and part["kind"] == ENVIRONMENT and not part["writable"]):
            return any(is_within(part["record"], path) for path in named)
        return not (is_rootless and part["system_wide"]) or part["path"] == facts["store"]["prefix"]

    for run in reversed(facts["runs"]):
        if settings.rollback_run in (None, run["run"]) and any(map(concerns_us, run["parts"])):
            return run
    return None


def _names_a_store_apart(facts: Facts) -> bool:
    """Whoever gives such a prefix means that store, and not what an administrator has done since."""
    prefix = facts["store"]["prefix"]
    its = [part for run in facts["runs"] for part in run["parts"] if (part["kind"], part["path"]) == (STORE, prefix)]
    is_apart = bool(its) and prefix != Settings.prefix and not any(part["system_wide"] for part in its)
    return is_apart or facts["store"]["private"]


def require_undoable(run: RunFacts, facts: Facts) -> None:
    """Part of a run is never undone alone: what it removed in one place, it may have added in another."""
    start = f"Run {run['run']} cannot be undone, so nothing was changed:"
    for part in run["parts"]:
        if part["state"] == UNREADABLE:
            known = [it["message"] for it in facts["unreadable_records"] if is_within(it["file"], part["record"])]
            raise GpuFleetError(f"{start} {known[0] if known else part['record'] + ' cannot be read. Use become.'}")
        if part["state"] == SUPERSEDED:
            what = part["path"] or ("the driver" if part["kind"] == DRIVER else "packages")
            raise GpuFleetError(
                f"{start} it changed {what}, and {part['record']} no longer records that, "
                "because of a later change or because it was deleted. Install the versions that you want by name."
            )
    # The store and the packages are planned as one, so a later change of either may rest on what this run did.
    later = [it for it in facts["runs"][facts["runs"].index(run) + 1 :] if _is_in_effect_for_all(it)]
    if later and _is_in_effect_for_all(run):
        what = "driver" if all(part["kind"] == DRIVER for part in later[-1]["parts"]) else "libraries"
        raise GpuFleetError(f"{start} run {later[-1]['run']} has changed the host's {what} since. Undo that first.")


def _is_in_effect_for_all(run: RunFacts) -> bool:
    return any(part["system_wide"] and part["state"] == DONE for part in run["parts"])


def is_overtaken(run: RunFacts, facts: Facts) -> bool:
    """Whether later runs have left nothing of it to undo."""
    return run is not facts["runs"][-1] and not any(part["state"] in (DONE, UNREADABLE) for part in run["parts"])
