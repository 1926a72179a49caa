"""The framework checks: in its own environment and as its owner, what does it load, and can it convolve?"""

from __future__ import annotations

import os
import re
from typing import Iterator, Mapping, Sequence

from .. import _versions
from .._discovery.identity import cudnn_part_version
from .._families import family_of, split_name
from .._model.check import FAILED, PASSED, SKIPPED, Check
from .._model.environment import EnvironmentFacts
from .._model.framework import FrameworkFacts
from .._model.trace import Load, MissingLoad
from .._processes import PLAIN_ENVIRONMENT
from .._users import user_with_id
from .children import Reply, program_arguments, reply_in, scratch
from .gpus import Choice
from .programs import framework as program
from .programs.load import decode


class Job(EnvironmentFacts):
    env: dict[str, str] | None  # its variables, where the user gave them


# Left to themselves, TensorFlow and JAX take most of the GPU's memory at once.
_FRUGAL = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_TELLING = re.compile("CuDNN|cuDNN|cannot open shared|undefined symbol|driver version|no kernel image|Cannot dlopen")


def framework_checks(environments: Sequence[Job], gpus: Choice, timeout: int) -> Iterator[Check]:
    found = [(row, item) for row in environments for item in row["frameworks"] if item["loads"]]
    if not found:
        yield Check("frameworks", SKIPPED, "no framework that is built for CUDA was found")
    for environment, framework in found:
        title, path = f"{framework['name']} {framework['version']} in {environment['path']}", environment["path"]
        obstacle = _obstacle(environment)
        if obstacle:
            yield Check(f"import {title}", SKIPPED, obstacle, subject=path)
            continue
        if framework["built_with"]["cudnn"]:
            # No GPU is visible, so that this takes nothing from one that is busy.
            reply = run_framework(environment, framework["name"], "load", {"CUDA_VISIBLE_DEVICES": ""}, timeout)
            yield Check(f"import {title}", *_judge_load(reply, framework), subject=path)
        if not gpus.usable:
            yield gpus.without(f"convolve {title}")
            continue
        reply = run_framework(environment, framework["name"], "convolve", gpus.usable[0].variables, timeout)
        yield Check(f"convolve {title}", *_judge_convolution(reply, framework, str(gpus.usable[0])), True, path)


def _owner(environment: Job) -> int:
    """Root only if all that decides which code runs is root's."""
    searched = [entry["path"] for entry in environment["library_path"]]
    given = re.split("[: ]", ":".join((environment.get("env") or {}).values()))
    paths = [environment["path"], environment["python"] or "", *environment["sites"], *searched, *given]
    owners = (os.stat(path).st_uid for path in paths if path.startswith("/") and os.path.exists(path))
    return next(filter(None, owners), 0)


def _obstacle(environment: Job) -> str | None:
    if not environment["python"]:
        return "its Python was not found"
    if any(re.search(r"/python(2\.7|3\.[0-6])/", site) for site in environment["sites"]):
        return "the check needs Python 3.7 or later"
    if os.geteuid() != 0 and _owner(environment) not in (0, os.geteuid()):
        return f"it belongs to user {_owner(environment)}; run with --become to check it as that user"
    return None


def run_framework(environment: Job, name: str, task: str, variables: Mapping[str, str], timeout: int) -> Reply:
    searched = ":".join(entry["path"] for entry in environment["library_path"])
    python = str(environment["python"])
    job = {
        "PATH": f"{os.path.dirname(python)}:{PLAIN_ENVIRONMENT['PATH']}",
        "LC_ALL": "C.UTF-8",
        **({"LD_LIBRARY_PATH": searched} if searched else {}),
        **(environment.get("env") or {}),
    }
    arguments = program_arguments(program, {"name": name, "task": task, "sites": environment["sites"]})
    with scratch(user_with_id(_owner(environment))) as folder:
        folder.hand_over()
        finished = folder.run([python, *arguments], timeout, {**job, **_FRUGAL, **variables})
    reply = reply_in(finished)
    # The exception is often vague, and the cause is in the framework's log.
    logged = [line for line in finished.stderr.splitlines() if _TELLING.search(line) and "factory" not in line]
    cause = "".join(f"; it logged: {line[-600:]}" for line in logged[:1] if line[-60:] not in (reply.failure or ""))
    return Reply({**reply.answer, "logged": cause}, reply.failure and reply.failure + cause)


def differences(mapped: Sequence[str], predicted: Mapping[str, Load | MissingLoad]) -> list[str]:
    """The files of NVIDIA's libraries that a process took from elsewhere than predicted."""
    expected = {os.path.realpath(load["path"]) for load in predicted.values() if load["path"]}
    sentences = []
    for path in mapped:
        stem, suffix = split_name(os.path.basename(path))
        load = predicted.get(f"{stem}.so.{_versions.major(suffix)}")
        if load and family_of(os.path.basename(path)) and path not in expected:
            sentences.append(f"it loaded {path}, where the audit predicts {load['path'] or 'none'}")
    return sentences


def _judge_load(reply: Reply, framework: FrameworkFacts) -> tuple[str, str]:
    if reply.failure:
        return FAILED, reply.failure
    if reply.answer.get("unable"):
        return SKIPPED, "this version loads cuDNN only on a GPU"
    versions = {path: _versions.dotted(decode(number)) for path, number in reply.answer["cudnn"].items()}
    if not versions:
        return FAILED, f"it loaded no cuDNN{reply.answer['logged']}"
    said = " and ".join(f"cuDNN {version} from {path}" for path, version in versions.items())
    surprises = differences(reply.answer["mapped"], framework["loads"])
    if surprises:
        return FAILED, f"{surprises[0]}; so it has {said}, and the findings for it may be wrong"
    parts = {soname: cudnn_part_version(load["path"]) for soname, load in framework["loads"].items() if load["path"]}
    of_parts = {version: soname for soname, version in parts.items() if version}
    if len(of_parts) > len(set(map(_versions.major, of_parts))):
        return FAILED, "sub-library version mismatch: " + ", ".join(
            f"{name} is {its}" for its, name in of_parts.items()
        )
    return PASSED, f"loaded {said}, as predicted"


def _judge_convolution(reply: Reply, framework: FrameworkFacts, gpu: str) -> tuple[str, str]:
    if reply.failure:
        return FAILED, reply.failure
    if reply.answer.get("unable"):
        return SKIPPED, "it cannot convolve without a model; give one of your own in gpu_verify_commands"
    passes = "forward and backward" if reply.answer["backward"] else "forward"
    surprises = "".join(f"; but {text}" for text in differences(reply.answer["mapped"], framework["loads"])[:1])
    return PASSED, f"{passes} on {gpu}: the same numbers as on the CPU{surprises}"
