"""Each job's function, with the variables that only it has."""

# Each run pays for its imports, so the jobs that are not a daily matter are imported late.
# ruff: noqa: PLC0415

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from .._driver_settings import DRIVER_VARIABLES, parse_driver_settings
from .install import install
from .job import Job
from .machine import ABSENT
from .verify import audit, verify

Work = Callable[[Job], None]
ReadVariables = Callable[[Iterable[str]], Mapping[str, Any]]  # those of these names that are set


def _repair(_: ReadVariables) -> Work:
    from .repair import repair

    return repair


def _rollback(read: ReadVariables) -> Work:
    from .rollback import rollback

    return partial(rollback, may_reboot=parse_driver_settings(read(["gpu_driver_reboot"])).reboot)


def _deepspeed(read: ReadVariables) -> Work:
    from .deepspeed import DEEPSPEED_VARIABLES, deepspeed, parse_deepspeed_settings

    return partial(deepspeed, its=parse_deepspeed_settings(read(DEEPSPEED_VARIABLES)))


def _stacks(read: ReadVariables) -> Work:
    from .stacks import STACKS_VARIABLES, parse_stacks_settings, stacks

    return partial(stacks, its=parse_stacks_settings(read(STACKS_VARIABLES)))


def _driver(read: ReadVariables) -> Work:
    from .driver import driver

    return partial(driver, its=parse_driver_settings(read(DRIVER_VARIABLES)))


def _uninstall(read: ReadVariables) -> Work:
    from .uninstall import uninstall

    driver_leaves = parse_driver_settings(read(["gpu_driver_state"])).state == ABSENT
    return partial(uninstall, remove_driver=_driver(read) if driver_leaves else None)


JOBS: dict[str, Callable[[ReadVariables], Work]] = {
    "audit": lambda _: audit,
    "install": lambda _: install,
    "verify": lambda _: verify,
    "rollback": _rollback,
    "repair": _repair,
    "deepspeed": _deepspeed,
    "stacks": _stacks,
    "uninstall": _uninstall,
    "driver": _driver,
}
