"""Collects what may explain a package's failure. None of it is specific to a package or to an error message."""

from __future__ import annotations

import csv
import os
import re
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from .._discovery.distributions import Distribution, Site, canonical
from .._discovery.installed import by_name, extras_asked_by, pin_of
from .._model.environment import NOT_PIPS, Pin
from .._model.workloads import Causes, DamagedFile
from .._system.files import is_within
from .starter import Attempt

_WELL_AFTER = 60  # seconds. One run of pip installs its packages in an order that means nothing
_SEARCH_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")
_ALWAYS_THERE = re.compile(r"_|HOME|USER|LOGNAME|SHELL|SHLVL|TERM|(OLD)?PWD|HOSTNAME|LS_COLORS|PS1|(SSH|XDG)_.*")


class Again(NamedTuple):
    """How a package that failed does with other variables."""

    has_the_same_error: bool
    gets_further: bool


RunWith = Callable[[Mapping[str, str]], Again]


def causes_of(
    attempt: Attempt, package: str, sites: Sequence[str], variables: Mapping[str, str], run_with: RunWith
) -> Causes:
    installed = by_name([Site(folder) for folder in sites])
    needed = _with_requirements(package, installed)
    files = attempt.reply.answer.get("files", [])
    owners = (it for path in files for it in installed.values() if _owns(it, path))
    raised_in = next(owners, None)
    needed += [raised_in] if raised_in and raised_in not in needed else []
    log = attempt.log
    used = [*(it.path for it in (log.lookups if log else ()) if it.path), *files]
    used += attempt.reply.answer.get("origins", [])
    searched = [it for name in _SEARCH_VARIABLES for it in re.split("[:; ]", variables.get(name, "")) if it[:1] == "/"]
    return {
        "not_found": [{"name": it.name, "by": it.by, "is_linked": it.is_linked} for it in log.not_found()]
        if log
        else [],
        "requirements": list(_requirements(package, needed, installed, str(attempt.reply.failure))),
        "damaged": [file for distribution in needed for file in _damaged(distribution)],
        "outsiders": list(dict.fromkeys(it for it in used if any(is_within(it, entry) for entry in searched))),
        "raised_in": f"{raised_in.name} {raised_in.version}" if raised_in else None,
        "installed_last": _installed_last(needed),
        # After a hang, each further run would take the whole time limit again.
        "variable": None if attempt.finished.status is None else _guilty_variable(variables, run_with),
    }


def _with_requirements(package: str, installed: Mapping[str, Distribution]) -> list[Distribution]:
    """The extras that were chosen are not recorded, so those that are installed count."""
    found = [installed[package]] if package in installed else []
    for distribution in found:
        names = dict.fromkeys(it.name for it in distribution.requires())
        found += [installed[name] for name in names if name in installed and installed[name] not in found]
    return found


def _requirements(
    package: str, needed: Sequence[Distribution], installed: Mapping[str, Distribution], error: str
) -> Iterator[Pin]:
    """The user may have chosen any extra of the package itself. A dependency's extra counts only if it is asked for."""
    absent = set(map(canonical, re.findall(r"No module named '(\w+)", error)))
    asked = extras_asked_by(line for user in needed for line in user.requires())
    for user in needed:
        for line in user.requires():
            extras = line.needed_for()
            if extras and user.name != package and not extras & asked[user.name]:
                continue
            is_missed = not extras or line.name in absent
            if line.specifier if line.name in installed else is_missed:
                yield pin_of(user, line, installed)


def _owns(distribution: Distribution, path: str) -> bool:
    if not is_within(path, distribution.site):
        return False
    return f"\n{os.path.relpath(path, distribution.site)}," in "\n" + distribution.record()


def _damaged(distribution: Distribution) -> Iterator[DamagedFile]:
    """Yields its first file of code that is not as installed. conda and Debian edit files after recording them."""
    if distribution.installer() in NOT_PIPS:
        return
    for row in csv.reader(distribution.record().splitlines()):
        if len(row) == 3 and row[2].isdigit() and int(row[2]) and not row[0].startswith("../"):
            path = os.path.join(distribution.site, row[0])
            size = os.path.getsize(path) if os.path.exists(path) else None
            if size != int(row[2]) and re.search(r"\.(py|so[0-9.]*|bc|h)$|/bin/", path):
                state = "is gone" if size is None else f"has {size} bytes, and was installed with {row[2]}"
                yield {"package": distribution.name, "version": distribution.version, "path": path, "state": state}
                return


def _installed_last(needed: Sequence[Distribution]) -> str | None:
    times = sorted((os.lstat(it.folder).st_mtime, f"{it.name} {it.version}") for it in needed)
    return times[-1][1] if len(times) > 1 and times[-1][0] - times[-2][0] > _WELL_AFTER else None


def _guilty_variable(variables: Mapping[str, str], run_with: RunWith) -> str | None:
    """Finds it by bisection. That takes one run if no variable matters, and about eight if one does."""

    def without(names: Sequence[str]) -> Again:
        return run_with({name: value for name, value in variables.items() if name not in names})

    suspects = [name for name in variables if not _ALWAYS_THERE.fullmatch(name)]
    if not suspects or without(suspects).has_the_same_error:
        return None
    while len(suspects) > 1:
        half, rest = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = rest if without(half).has_the_same_error else half
    # Another error at the same step proves nothing: without PYTHONPATH, the package itself may be missing.
    return suspects[0] if without(suspects).gets_further else None
