"""What the module gpu_repair does."""

from __future__ import annotations

import os
import re
from dataclasses import asdict
from typing import Any, Iterable, Sequence

from .._discovery.environments import prefix_of
from .._errors import GpuFleetError
from .._model.changes import Effect, RepairEntry
from .._model.environment import named_paths
from .._model.records import BEGUN, DONE, ENVIRONMENT, TAKEN_BACK, UNDONE
from .._records.journal import SYSTEM_JOURNAL, noting, read_journal, user_journal
from .._repair.repair import recover, repair, undo
from .._repair.swap import Swap
from .wiring import WHEN_BUSY_OPTION, failure

WHEEL_SPEC = {"requirement": {"type": "str", "required": True}, "path": {"type": "str"}, "sha256": {"type": "str"}}
REPAIR_SPEC = {
    "path": {"type": "str", "required": True},
    "site": {"type": "str"},
    "wheels": {"type": "list", "elements": "dict", "default": [], "options": WHEEL_SPEC},
    "remove": {"type": "list", "elements": "str", "default": []},
    "library_path": {"type": "list", "elements": "str", "default": []},
    "script": {"type": "str"},
    "follows": {"type": "str"},
    "commands": {"type": "list", "elements": "raw", "default": []},
    "files": {"type": "list", "elements": "str", "default": []},
    "in_use": {"type": "list", "elements": "str", "default": []},
    "writes_in_place": {"type": "bool", "default": False},
    "is_target": {"type": "bool", "default": False},
}
ARGUMENT_SPEC = {
    "environments": {"type": "list", "elements": "raw", "default": []},
    "state": {"type": "str", "choices": ["present", "rollback", "taken_back"], "default": "present"},
    "run": {"type": "str", "required": True},
    "when_busy": WHEN_BUSY_OPTION,
    "system_wide": {"type": "bool", "default": True},
    "after": {"type": "float"},
    "repairs": {"type": "list", "elements": "dict", "default": [], "options": REPAIR_SPEC},
}


def run(options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if not re.fullmatch(r"\w[\w-]*", options["run"]):
        raise GpuFleetError(f"The run is named {options['run']!r}. Use only letters, digits and hyphens.")
    named = named_paths("environments", options["environments"])
    prefixes = [prefix_of(os.path.expanduser(item["path"])) for item in named]
    result: dict[str, Any] = {"prefixes": prefixes, "writable": all(map(_is_own, prefixes))}
    effect = Effect()
    _carry_out(options, prefixes, effect, check_mode=True)  # all is checked before anything is changed
    if not check_mode:
        effect = Effect()
        try:
            _carry_out(options, prefixes, effect, check_mode=False)
        except GpuFleetError as error:
            result.update(failure(error))
    return {
        **result,
        **asdict(effect),
        "changed": bool(effect.changes),
        "diff": {"prepared": "\n".join(effect.changes)},
    }


def _is_own(prefix: str) -> bool:
    """In an environment that a team shares, only root sees the others' jobs."""
    return os.access(prefix, os.W_OK) and os.geteuid() in (0, os.stat(prefix).st_uid)


def _carry_out(options: dict[str, Any], prefixes: Sequence[str], effect: Effect, *, check_mode: bool) -> None:
    run, when_busy, is_rollback = options["run"], options["when_busy"], options["state"] == "rollback"
    journal = SYSTEM_JOURNAL if options["system_wide"] and os.geteuid() == 0 else user_journal()
    repairs: dict[str, list[RepairEntry]] = {}
    for item in options["repairs"]:
        repairs.setdefault(item["path"], []).append(item)

    def note(paths: Iterable[str], state: str) -> None:
        real = list(map(os.path.realpath, paths))
        if real and not check_mode:
            noting(journal, ENVIRONMENT, *real, after=options["after"])(run, state)

    undone = []
    try:
        for prefix in dict.fromkeys(prefixes):
            effect.add(recover(prefix, rolling_back=run if is_rollback else None, check_mode=check_mode))
            if options["state"] != "present":
                its = undo(prefix, run, when_busy, is_rollback=is_rollback, check_mode=check_mode)
                effect.add(its)
                undone += [prefix] if its.changes else []
    finally:
        note(undone, UNDONE if is_rollback else TAKEN_BACK)
    confirmed = _repaired_by_another_host(prefixes, run, journal) if options["state"] == "present" else []
    effect.changes += [f"confirm the repair of {prefix}, which another host has made" for prefix in confirmed]
    begun = list(dict.fromkeys([*confirmed, *repairs]))
    note(begun, BEGUN)
    try:
        for items in repairs.values():
            effect.add(repair(items, run, when_busy, after=options["after"], check_mode=check_mode))
    finally:
        note((prefix for prefix in begun if Swap(prefix, run).is_done), DONE)


def _repaired_by_another_host(prefixes: Sequence[str], run: str, journal: str) -> list[str]:
    """Finds repairs to add to this host's journal, so that any host that shares the environment can roll them back."""
    done = [prefix for prefix in dict.fromkeys(prefixes) if Swap(prefix, run).is_done]
    listed = {entry.path for entry in read_journal(journal) if entry.run == run} if done else set()
    return [prefix for prefix in done if os.path.realpath(prefix) not in listed]
