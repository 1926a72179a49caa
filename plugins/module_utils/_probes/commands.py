"""The user's own commands as checks."""

from __future__ import annotations

import pwd
import re
import shlex
from typing import Any, Mapping

from .._model.check import FAILED, PASSED, Check
from .._processes import Finished
from .._users import user_with_id
from .children import scratch
from .gpus import Choice


def command_check(command: Mapping[str, Any], env_script: str | None, gpus: Choice, timeout: int) -> Check:
    """`env_script` is that of a store which the loader does not know."""
    name, needs_gpu = command["name"] or command["cmd"], command["needs_gpu"]
    if needs_gpu and not gpus.usable:
        return gpus.without(name)
    try:
        expected = re.compile(command["output"] or "", re.MULTILINE)
        user = user_with_id(pwd.getpwnam(command["user"]).pw_uid) if command["user"] else None
    except re.error as error:
        return Check(name, FAILED, f"its output is not a regular expression ({error})", needs_gpu)
    except KeyError:
        return Check(name, FAILED, f"this host has no user {command['user']}", needs_gpu)
    # Only a command that asks for GPUs sees any, and then only those that the other checks may use.
    variables = {"CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus.usable if needs_gpu)}
    script = (f". {shlex.quote(env_script)}\n" if env_script else "") + command["cmd"]
    with scratch(user) as folder:
        folder.hand_over()
        finished = folder.run(["/bin/sh", "-c", script], command["timeout"] or timeout, variables)
    return Check(name, *_judge(finished, command["rc"], expected), needs_gpu)


def _judge(finished: Finished, status: int, expected: re.Pattern[str]) -> tuple[str, str]:
    output = finished.stdout + finished.stderr
    if finished.status != status:
        return FAILED, f"it {finished.failure or 'exited with status 0'}" + (
            f"; {status} was expected" if status else ""
        )
    if not expected.search(output):
        return FAILED, f"its output lacks {expected.pattern!r}, and ends: {' '.join(output[-300:].split())}"
    return PASSED, f"exited with status {status}" + (f" and printed {expected.pattern!r}" if expected.pattern else "")
