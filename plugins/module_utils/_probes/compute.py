"""The GPU checks: on each GPU, each library computes something whose answer is known."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Sequence

from .._model.check import FAILED, PASSED, SKIPPED, Check, Installed
from .._users import User
from .calls import CONSTANTS, FUNCTIONS
from .children import ask, nobody, ordinary_user
from .gpus import Choice, Gpu
from .load import stranger_among
from .programs import compute as program

# What a job that has just started, or failing hardware, does to any library.
_NOT_THE_LIBRARY = re.compile("OUT_OF_MEMORY|ALLOC(ATION)?_FAILED|ECC_|HARDWARE_|NVLINK_|DEVICE_UNAVAILABLE")


def compute_checks(installed: Sequence[Installed], gpus: Choice, timeout: int) -> list[Check]:
    items = [item for item in installed if item.component in FUNCTIONS]
    if not gpus.usable:
        return [gpus.without(f"compute {item}") for item in items] or [gpus.without("compute")]
    with ThreadPoolExecutor(len(gpus.usable)) as pool:
        rows = list(pool.map(lambda gpu: _on(gpu, items, timeout), gpus.usable))
    for column, item in enumerate(items, 1):
        if _is_at_fault([(gpu.name, row[column]) for gpu, row in zip(gpus.usable, rows)]):
            for row in rows:
                row[column] = replace(row[column], blames=item.component if row[column].status == FAILED else None)
    return [check for row in rows for check in row]


def _is_at_fault(results: Sequence[tuple[str, Check]]) -> bool:
    """A library is, if it fails on every sound GPU of some model. One that fails among its like is a sick GPU."""
    cleared = {model for model, check in results if check.status == PASSED}
    failures = [check for model, check in results if check.status == FAILED and model not in cleared]
    return any(not _NOT_THE_LIBRARY.search(check.detail) for check in failures)


def _on(gpu: Gpu, items: Sequence[Installed], timeout: int) -> list[Check]:
    """The GPU's own check, then one for each item."""
    own = _compute(f"{gpu}", gpu, None, nobody(), timeout)
    checks = [replace(own, detail=f"{gpu.name}: {own.detail}")]
    for item in items:
        name = f"compute {item} on {gpu}"
        if own.status == FAILED:
            checks.append(Check(name, SKIPPED, f"{gpu} fails without any library", needs_gpu=True))
        else:
            checks.append(_compute(name, gpu, item, ordinary_user(item), timeout))
    return checks


def _compute(name: str, gpu: Gpu, item: Installed | None, user: User | None, timeout: int) -> Check:
    question = {
        "component": item.component if item else "driver",
        "soname": item and item.soname,
        "functions": FUNCTIONS,
        "constants": CONSTANTS,
    }
    reply = ask(program, question, timeout, {**gpu.variables, **(item.variables if item else {})}, user)
    failure = reply.failure or (stranger_among(reply.answer["mapped"], item) if item else None)
    if failure:
        status, detail = FAILED, failure
    elif "lacks" in reply.answer:  # a later release may drop a function, and be sound
        status, detail = SKIPPED, f"this release has no {reply.answer['lacks']}, which the check calls"
    else:
        status, detail = PASSED, f"{', '.join(reply.answer['computed'])}: the same numbers as on the CPU"
    check = Check(name, status, detail, needs_gpu=True)
    return replace(check, subject=item.folder, component=item.component, version=item.version) if item else check
