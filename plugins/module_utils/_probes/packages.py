"""Runs the GPU packages of Python environments, each in a child process, and turns what happens into checks."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Callable, Iterator, Mapping, Sequence

from .. import _versions
from .._discovery.identity import cudnn_part_version, library_version
from .._discovery.owners import Owners
from .._discovery.tracing import is_stub
from .._model.check import FAILED, MIXED_INSTALL, PASSED, SKIPPED, Check
from .._model.trace import Load
from .._model.workloads import ALL_GPUS, ANY_DEVICE, IMPORT, NO_DEVICE, EnvironmentRun, Step, Workload
from .causes import Again, causes_of
from .children import Reply
from .compute import Choice, visible_with
from .programs import runner
from .starter import Attempt, Starter

# An exception is often vague, and the cause is in one of these lines of the package's log.
_TELLING = re.compile(
    "CuDNN|cuDNN|cannot open shared|undefined symbol|driver version|no kernel image|Cannot dlopen|libdevice|ptxas"
    "|NCCL WARN|not compatible|^F[0-9 ]"
)
# How packages say that they have no GPU. Where the run had none to give, that is no fault of theirs.
_WANTS_A_GPU = re.compile(
    r"(?i)lib(cuda|nvcuvid|nvidia-[\w-]+)\.so(\.1)?(: cannot open| cannot be| not found)|no NVIDIA driver|No CUDA GPUs"
    r"|no CUDA-capable|ERROR_NO_DEVICE|Insufficient_?Driver|driver version is insufficient|0 active drivers"
    r"|NVML Shared Library Not Found|driver library cannot be found"
)
_IMPORT: Step = {
    "name": IMPORT,
    "doing": "",
    "does": "imports",
    "device": NO_DEVICE,
    "code": "",
    "is_private": False,
    "skip": None,
}


def package_checks(
    environments: Sequence[EnvironmentRun], gpus: Choice, timeout: int, announce: Callable[[str], None] = lambda _: None
) -> Iterator[Check]:
    """`announce` gets each package's name and version before it is run."""
    for environment in (it for it in environments if it["workloads"]):
        runner = _Runner(environment, gpus, timeout)
        for workload in environment["workloads"]:
            announce(f"{workload['package']} {workload['version']}")
            yield from runner.checks_of(workload)


class _Runner:
    """Runs the workloads of one environment, in their order."""

    def __init__(self, environment: EnvironmentRun, gpus: Choice, timeout: int) -> None:
        self._environment, self._starter = environment, Starter(environment, timeout)
        self._gpus = visible_with(gpus, self._starter.variables.get("CUDA_VISIBLE_DEVICES"))
        self._unimportable: set[str] = set()
        self._imported: set[str] = set()  # the modules that earlier workloads have imported
        self._owners = Owners()

    def checks_of(self, workload: Workload) -> list[Check]:
        lacking = [name for name in workload["requires"] if name in self._unimportable]
        if self._starter.obstacle or lacking:
            self._unimportable.add(workload["package"])
            reason = self._starter.obstacle or f"it needs {lacking[0]}, which does not import"
            return [self._check(workload, _IMPORT, SKIPPED, reason)]
        if workload["modules"] and not workload["steps"] and self._imported.issuperset(workload["modules"]):
            return [self._check(workload, _IMPORT, PASSED, _IMPORT["does"])]
        steps = [step for step in workload["steps"] if not self._why_not(workload, step)]
        attempt = self._start(workload, steps, self._starter.variables)
        self._imported.update(attempt.reply.answer.get("modules", ()))
        checks = list(self._judged(workload, steps, attempt))
        if checks[0].status != PASSED:
            self._unimportable.add(workload["package"])
        if not attempt.reply.failure:
            checks += self._left_out(workload, steps)
        return checks if workload["modules"] else checks[1:] or checks

    def _is_on_gpu(self, workload: Workload) -> bool:
        return workload["for_gpu"] and bool(self._gpus.usable)

    def _why_not(self, workload: Workload, step: Step) -> str | None:
        if step["skip"] or step["device"] in (NO_DEVICE, ANY_DEVICE):
            return step["skip"]
        if not self._gpus.usable:
            return self._gpus.why_none
        return "it takes two GPUs that are free" if step["device"] == ALL_GPUS and len(self._gpus.usable) < 2 else None

    def _start(self, workload: Workload, steps: Sequence[Step], variables: Mapping[str, str]) -> Attempt:
        """Shows the process only the GPUs that it may use, so that it takes nothing from a busy one."""
        count = None if any(step["device"] == ALL_GPUS for step in steps) else 1
        gpus = self._gpus.usable[:count] if workload["for_gpu"] else []
        shown = {"CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus), "CUDA_MODULE_LOADING": "LAZY"}
        question = {
            "modules": workload["modules"],
            "shared": workload["shared"],
            "steps": [{**step, "doing": step["doing"] + self._place(workload, step)} for step in steps],
            "given": {**workload["given"], "on_gpu": self._is_on_gpu(workload)},
        }
        return self._starter.start(question, {**variables, **shown})

    def _place(self, workload: Workload, step: Step) -> str:
        if step["device"] == NO_DEVICE:
            return ""
        if step["device"] == ALL_GPUS:
            return f" on {len(self._gpus.usable)} GPUs"
        return f" on {self._gpus.usable[0]}" if self._is_on_gpu(workload) else " on the CPU"

    def _judged(self, workload: Workload, steps: Sequence[Step], attempt: Attempt) -> Iterator[Check]:
        reply = attempt.reply
        outcomes = _outcomes(reply)
        loads = self._unforeseen(reply.answer["mapped"], workload["predicted"])
        for step, outcome in zip([_IMPORT, *steps], outcomes):
            says = outcome.get("skipped") or " ".join(filter(None, [step["does"], outcome["says"]]))
            if "skipped" in outcome:
                yield self._check(workload, step, SKIPPED, says)
            elif step["name"] == "load" and _mixed_cudnn(workload["predicted"], loads):
                mixed = self._check(workload, step, FAILED, _mixed_cudnn(workload["predicted"], loads))
                yield replace(mixed, finding=MIXED_INSTALL, evidence={"loads": loads, "causes": None})
            else:
                passed = self._check(workload, step, PASSED, says + self._place(workload, step))
                yield replace(passed, evidence={"loads": loads, "causes": None}) if step is _IMPORT else passed
        if reply.failure:
            yield self._failure(workload, steps, attempt, [_IMPORT, *steps][min(len(outcomes), len(steps))], loads)

    def _failure(
        self, workload: Workload, steps: Sequence[Step], attempt: Attempt, step: Step, loads: dict[str, Load]
    ) -> Check:
        failure = str(attempt.reply.failure)
        if not self._gpus.usable and _WANTS_A_GPU.search(failure):
            return self._without_gpu(workload, step)
        # NCCL logs to standard output, and ONNX Runtime in colour.
        output = re.sub(r"\x1b\[[0-9;]*m", "", f"{attempt.finished.stderr}\n{attempt.finished.stdout}").splitlines()
        logged = [line for line in output if _TELLING.search(line) and not line.startswith(runner.MARK.strip())]
        logged = [line for line in logged if "factory" not in line and line[-60:] not in failure]
        if " " not in attempt.reply.answer.get("error", " "):  # the exception has no text, so the cause was printed
            logged += filter(None, [" ".join(attempt.finished.stderr.split())[:300]])

        def run_with(variables: Mapping[str, str]) -> Again:
            reply = self._start(workload, steps, variables).reply
            gets_further = not reply.failure or len(_outcomes(reply)) > len(_outcomes(attempt.reply))
            return Again(_essence(reply.failure) == _essence(failure), gets_further)

        causes = causes_of(attempt, workload["package"], self._environment["sites"], self._starter.variables, run_with)
        detail = failure + "".join(f"; it logged: {line[-600:]}" for line in logged[:1])
        return replace(self._check(workload, step, FAILED, detail), evidence={"loads": loads, "causes": causes})

    def _left_out(self, workload: Workload, steps: Sequence[Step]) -> Iterator[Check]:
        for step in workload["steps"]:
            if step["skip"] or (step not in steps and self._gpus.usable):
                yield self._check(workload, step, SKIPPED, str(self._why_not(workload, step)))
            elif step["device"] != NO_DEVICE and workload["for_gpu"] and not self._gpus.usable:
                yield self._without_gpu(workload, step)

    def _without_gpu(self, workload: Workload, step: Step) -> Check:
        check = self._check(workload, step, SKIPPED, "")
        without = self._gpus.without(check.name)
        return replace(check, status=without.status, detail=without.detail, needs_gpu=True)

    def _check(self, workload: Workload, step: Step, status: str, detail: str) -> Check:
        package, version, path = workload["package"], workload["version"], self._environment["path"]
        place = self._place(workload, step) if status != SKIPPED else ""
        is_stand_in = place == " on the CPU" and workload["for_gpu"]  # the check of that name is then skipped
        name = f"{step['name']} {package} {version} in {path}" + (place if is_stand_in else "")
        return Check(name, status, detail, "GPU" in place, path, version=version, package=package)

    def _unforeseen(self, mapped: Sequence[str], predicted: Mapping[str, str | None]) -> dict[str, Load]:
        loads: dict[str, Load] = {}
        for soname, expected in predicted.items():
            # A file may be named for its whole version, as libcudnn.so.9.3.0 is.
            path = next((it for it in mapped if f"{os.path.basename(it)}.".startswith(f"{soname}.")), None)
            if path and not (expected and os.path.realpath(expected) in mapped):
                owner = self._owners.of(path)
                loads[soname] = {
                    "path": path,
                    "version": library_version(path, self._owners),
                    "via": "run",
                    "entry": None,
                    "needed_by": None,
                    "origin": owner.origin,
                    "package": owner.package,
                    "stub": is_stub(path),
                }
        return loads


def _outcomes(reply: Reply) -> list[dict[str, str]]:
    """Of the steps that have ended."""
    return list(reply.answer.get("outcomes", reply.progress.get("outcomes", [])))


def _essence(failure: str | None) -> str:
    """Without what differs between two runs: addresses, times, process ids and the scratch folder."""
    return re.sub(r"gpufleet-check-\w+|tmp\w+|0x[0-9a-f]+|[0-9]+", "", failure or "")


def _mixed_cudnn(predicted: Mapping[str, str | None], loads: Mapping[str, Load]) -> str:
    """cuDNN opens most of its parts only on a GPU, so those count as the model predicts them."""
    paths = {**predicted, **{soname: load["path"] for soname, load in loads.items()}}
    parts = {cudnn_part_version(path): soname for soname, path in paths.items() if path}
    versions = {version: soname for version, soname in parts.items() if version}
    if len(versions) == len(set(map(_versions.major, versions))):
        return ""
    return "sub-library version mismatch: " + ", ".join(f"{name} is {its}" for its, name in versions.items())
