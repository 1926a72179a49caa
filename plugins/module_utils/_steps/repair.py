"""What the module gpu_repair does."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator, Sequence

from .._discovery.environments import prefix_of
from .._errors import GpuFleetError
from .._model.records import BEGUN, DONE, ENVIRONMENT, TAKEN_BACK, UNDONE
from .._named_paths import named_paths
from .._repair.repair import recover, repair, undo
from .._runs import SYSTEM_JOURNAL, noting, user_journal
from .wiring import WHEN_BUSY_OPTION, failure

WHEEL_SPEC = {"requirement": {"type": "str", "required": True}, "path": {"type": "str"}, "sha256": {"type": "str"}}
REPAIR_SPEC = {
    "path": {"type": "str", "required": True},
    "site": {"type": "str"},
    "wheels": {"type": "list", "elements": "dict", "default": [], "options": WHEEL_SPEC},
    "remove": {"type": "list", "elements": "str", "default": []},
    "library_path": {"type": "list", "elements": "str", "default": []},
    "script": {"type": "str"},
}
ARGUMENT_SPEC = {
    "environments": {"type": "list", "elements": "raw", "default": []},
    "state": {"type": "str", "choices": ["present", "rollback", "taken_back"], "default": "present"},
    "run": {"type": "str", "required": True},
    "when_busy": WHEN_BUSY_OPTION,
    "system_wide": {"type": "bool", "default": True},
    "repairs": {"type": "list", "elements": "dict", "default": [], "options": REPAIR_SPEC},
}


def run(options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if not re.fullmatch(r"\w[\w-]*", options["run"]):
        raise GpuFleetError(f"The run is named {options['run']!r}. Use only letters, digits and hyphens.")
    named = named_paths("environments", options["environments"])
    prefixes = [prefix_of(os.path.expanduser(item["path"])) for item in named]
    result: dict[str, Any] = {"prefixes": prefixes, "writable": all(map(_is_own, prefixes))}
    changes = list(_changes(options, prefixes, check_mode=True))  # all is checked before anything is changed
    if not check_mode:
        changes = []
        try:
            changes.extend(_changes(options, prefixes, check_mode=False))
        except GpuFleetError as error:
            result.update(failure(error))
    return {**result, "changed": bool(changes), "changes": changes, "diff": {"prepared": "\n".join(changes)}}


def _is_own(prefix: str) -> bool:
    """In an environment that a team shares, only root sees the others' jobs."""
    return os.access(prefix, os.W_OK) and os.geteuid() in (0, os.stat(prefix).st_uid)


def _changes(options: dict[str, Any], prefixes: Sequence[str], *, check_mode: bool) -> Iterator[str]:
    run, when_busy, is_rollback = options["run"], options["when_busy"], options["state"] == "rollback"
    journal = SYSTEM_JOURNAL if options["system_wide"] and os.geteuid() == 0 else user_journal()

    def note(prefix: str, state: str) -> None:
        if not check_mode:
            noting(journal, ENVIRONMENT, os.path.realpath(prefix))(run, state)

    for prefix in dict.fromkeys(prefixes):
        yield from recover(prefix, rolling_back=run if is_rollback else None, check_mode=check_mode)
        if options["state"] != "present":
            undone = undo(prefix, run, when_busy, is_rollback=is_rollback, check_mode=check_mode)
            yield from undone
            if undone:
                note(prefix, UNDONE if is_rollback else TAKEN_BACK)
    for prefix in dict.fromkeys(item["path"] for item in options["repairs"]):
        note(prefix, BEGUN)
        yield from repair(
            [it for it in options["repairs"] if it["path"] == prefix], run, when_busy, check_mode=check_mode
        )
        note(prefix, DONE)
