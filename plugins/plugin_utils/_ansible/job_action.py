"""The base of actions that run jobs or reach the mirror. It is apart so that the others load less."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

from .._catalog.access import mirror_access
from .._jobs.job import Job
from .._jobs.module_machine import ModuleMachine
from .._jobs.result import UNREACHABLE, HostResult
from .._jobs.upstream import Upstream
from .._settings import VARIABLES, Settings, parse_settings
from .._slips import ambiguous_numbers, near_misses
from .action import Action, run_cache


class JobAction(Action):
    def upstream(self, cache_dir: str | None = None) -> Upstream:
        folder = cache_dir or self.variable("gpu_cache_dir", Settings.cache_dir)
        access = mirror_access(self._templar, self.variables)
        return Upstream(access, run_cache(), folder, lambda text: self.say(f"controller: {text}"))

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.variable(name) for name in names if name in self.variables}

    def settings(self) -> Settings:
        for warning in (
            *(miss.warning for miss in near_misses(self.variables)),
            *ambiguous_numbers(self.values(["gpu_cuda", "gpu_assume", "gpu_driver_version"])),
        ):
            self._display.warning(warning)
        return parse_settings(self.values(VARIABLES))

    def job(self, name: str, settings: Settings, *, run: str | None = None, dry_run: bool = False) -> Job:
        upstream, check_mode = cache(lambda: self.upstream(settings.cache_dir)), self.check_mode or dry_run
        machine = ModuleMachine(self.connection, upstream, check_mode=check_mode)
        return Job(name, machine, settings, run or run_cache().run_id(), self.target, upstream, check_mode, self.say)


def ending_of(result: HostResult) -> dict[str, Any]:
    """The keys by which Ansible tells that a task failed or lost its host."""
    if not result["error"]:
        return {}
    return {"unreachable" if result["status"] == UNREACHABLE else "failed": True, "msg": result["error"]}
