"""The record of the lines that we wrote into users' .deepspeed_env, by which an uninstall takes them back."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from functools import partial

from ._as_owner import as_user
from ._files import read_text, replace_bytes
from ._model.removal import Removal
from ._records import reading_record
from ._runs import SYSTEM_JOURNAL, user_journal

FORMAT = 1


@dataclass
class Edits:
    uid: int
    is_new: bool  # we made the file
    ours: dict[str, str]  # by the variable's name, the line that we wrote
    theirs: dict[str, str]  # and the line that it replaced, if any


def record_path() -> str:
    return f"{os.path.dirname(SYSTEM_JOURNAL if os.geteuid() == 0 else user_journal())}/deepspeed.json"


def remember(path: str, uid: int, before: str, after: str) -> None:
    files, old = _load(), _by_name(before)
    edits = files.setdefault(path, Edits(uid, not before, {}, {}))
    for name, line in _by_name(after).items():
        if old.get(name) != line:
            if name in old and old[name] != edits.ours.get(name):
                edits.theirs[name] = old[name]
            edits.ours[name] = line
    os.makedirs(os.path.dirname(record_path()), exist_ok=True)
    text = json.dumps({"format": FORMAT, "files": {path: asdict(it) for path, it in files.items()}}, indent=1)
    replace_bytes(record_path(), f"{text}\n".encode(), 0o600)  # the lines may hold tokens


def take_back(*, check_mode: bool) -> Removal:
    """A line that someone has changed since is theirs."""
    removal = Removal()
    for path, edits in _load().items():
        removal.changes += as_user(edits.uid, partial(_restore, path, edits, check_mode))
    if os.path.lexists(record_path()):
        removal.changes.append(f"remove {record_path()}")
        if not check_mode:
            os.unlink(record_path())
    return removal


def _restore(path: str, edits: Edits, check_mode: bool) -> list[str]:
    lines = read_text(path).splitlines()
    replaced = {line: edits.theirs.get(name) for name, line in edits.ours.items()}
    kept = [line for line in (replaced.get(line, line) for line in lines) if line is not None]
    if kept == lines:
        return []
    if edits.is_new and not kept:
        if not check_mode:
            os.unlink(path)
        return [f"remove {path}"]
    if not check_mode:
        replace_bytes(path, "".join(f"{line}\n" for line in kept).encode(), os.stat(path).st_mode & 0o777)
    return [f"take our lines out of {path}"]


def _by_name(text: str) -> dict[str, str]:
    return {line.partition("=")[0]: line for line in text.splitlines() if "=" in line}


def _load() -> dict[str, Edits]:
    if not os.path.lexists(record_path()):
        return {}
    with reading_record(record_path(), FORMAT, "Or delete it: an uninstall then leaves .deepspeed_env alone.") as data:
        return {
            path: Edits(int(it["uid"]), bool(it["is_new"]), dict(it["ours"]), dict(it["theirs"]))
            for path, it in data["files"].items()
        }
