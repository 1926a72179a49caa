"""Prepares a host to compile and launch DeepSpeed's jobs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from ...module_utils._families import FOR_EXTENSIONS
from .. import _converters as convert
from .._requests import Request
from .install import install
from .job import Job
from .machine import DeepSpeedSetup


@dataclass(frozen=True)
class DeepSpeedSettings:
    user: str | None
    environment: str | None
    env: Mapping[str, Any]
    tools: Sequence[str]


DEEPSPEED_VARIABLES = [f"gpu_deepspeed_{item.name}" for item in fields(DeepSpeedSettings)]


def parse_deepspeed_settings(variables: Mapping[str, Any]) -> DeepSpeedSettings:
    user, environment, env, tools = ((name, variables.get(name)) for name in DEEPSPEED_VARIABLES)
    text = convert.optional(convert.required_text)
    return DeepSpeedSettings(text(*user), text(*environment), convert.dictionary(*env), convert.strings(*tools))


def deepspeed(job: Job, its: DeepSpeedSettings) -> None:
    libraries = [Request(name) for name in FOR_EXTENSIONS]
    job.settings = replace(job.settings, components=libraries, frameworks=(), state="present", dev=True)
    install(job, its.tools)
    if not job.result["error"]:
        toolkits, timeout = job.facts()["toolkits"], job.settings.verify_timeout
        setup = DeepSpeedSetup(its.user, its.environment, its.env, toolkits, timeout, job.check_mode)
        job.account_for(lambda: job.machine.deepspeed(setup))
