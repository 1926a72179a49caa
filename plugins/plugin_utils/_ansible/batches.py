"""Stops the later batches of a playbook once a host has failed. Each host has a process, so files pass the word."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .action import run_cache


@dataclass(frozen=True)
class Batch:
    play: str  # another playbook in the same run has another, and starts afresh
    first_host: str

    def hold_later_batches(self, host: str, *, is_held: bool = True) -> None:
        file = self._folder() / hashlib.sha256(host.encode()).hexdigest()
        if is_held:
            file.write_text(self.first_host)
        else:
            file.unlink(missing_ok=True)

    def is_held(self) -> bool:
        return any(file.read_text() not in ("", self.first_host) for file in self._folder().iterdir())

    def _folder(self) -> Path:
        return run_cache().folder(f"holds {self.play}")


@dataclass(frozen=True)
class Stage:
    """Where in one of our playbooks a job is. In a user's own play there is none."""

    batch: Batch
    is_plan: bool  # the dry run that tells whether the host must be drained
    stays_in_service: bool  # that has shown that it need not
    drains: bool  # there are tasks to drain the host

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Stage | None:
        if "__gpu_job" not in variables:
            return None
        begun, stage = variables["__gpu_begun"], variables.get("__gpu_stage")
        stays_in_service = stage == "job" and not variables["__gpu_will_change"]
        return cls(Batch(begun["play"], begun["first_host"]), stage == "plan", stays_in_service, bool(begun["drain"]))
