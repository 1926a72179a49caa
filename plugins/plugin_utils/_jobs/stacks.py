"""Brings gpu_stacks in line. Of the hosts that share a stack, one writes it, and each checks it.

A play takes three tasks for that, each of which all hosts finish before the next: `survey_stacks`,
`write_shared_stacks` and `stacks`. The first two report nothing. What went wrong in them, the third tells.
"""

from __future__ import annotations

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.check import CheckEntry
from .._stack_settings import STACKS_VARIABLES, Stack, StacksSettings, parse_stacks_settings
from .job import Job
from .machine import Applied
from .mounters import Board, StackOutcome, StacksFolder, survey
from .one_stack import check_stack, write_stack
from .result import TAKEN_BACK

__all__ = ["STACKS_VARIABLES", "parse_stacks_settings", "stacks", "survey_stacks", "write_shared_stacks"]


def survey_stacks(job: Job, its: StacksSettings) -> None:
    board = Board(job.upstream().cache)
    board.clear(job.target.host)
    board.post_survey(survey(job, its))


def write_shared_stacks(job: Job, its: StacksSettings) -> None:
    """Before any batch, so that the hosts which cannot write find the work done."""
    _require_no_global_removal(job)
    board, host, written = Board(job.upstream().cache), job.target.host, {}
    if board.survey(host) is None:  # it could not be reached
        return
    folder = StacksFolder(job, its, board)
    if len(folder.sharers) == 1:
        return
    for stack, writer in _with_writers(its, folder):
        if writer == host:
            written[stack.name] = write_stack(job, stack, folder)
            board.post_written(host, written, check_mode=job.check_mode)


def stacks(job: Job, its: StacksSettings) -> None:
    job.observe()
    _require_no_global_removal(job)
    if not its.stacks:
        job.note(
            "gpu_stacks is empty, so nothing was changed. Name a stack as in {dnn: {components: cudnn, cuda: 12}}."
        )
        return
    board = Board(job.upstream().cache)
    folder, errors, outcomes = StacksFolder(job, its, board), [], set()
    for stack, writer in _with_writers(its, folder):
        done = board.written(writer, check_mode=job.check_mode).get(stack.name)
        if done is None:  # nobody shares it, or its writer was lost
            done = write_stack(job, stack, folder)
        elif writer != job.target.host:
            done = check_stack(job, stack, done, writer)
        _include(job, stack.name, done)
        errors += [f"Stack {stack.name}: {done['result']['error']}"] if done["result"]["error"] else []
        outcomes |= {done["result"]["outcome"]} if done["result"]["changed"] else set()
    if errors:
        job.fail(GpuFleetError(" ".join(errors)))
    if outcomes == {TAKEN_BACK}:
        job.result["outcome"] = TAKEN_BACK


def _with_writers(its: StacksSettings, folder: StacksFolder) -> list[tuple[Stack, str]]:
    """Hosts that define a stack differently are refused before any stack is written."""
    return [(stack, folder.writer_of(stack.name)) for stack in its.stacks]


def _require_no_global_removal(job: Job) -> None:
    if job.settings.state == "absent":
        raise GpuFleetError(
            "gpu_state=absent removes no stack. In gpu_stacks, give each that is to go {state: absent}."
        )


def _include(job: Job, name: str, done: StackOutcome) -> None:
    its, result = done["result"], job.result
    result["request"] = "; ".join(filter(None, [result["request"], its["request"] and f"{name}: {its['request']}"]))
    result["plan"] += [{**step, "stack": name} for step in its["plan"]]
    checks: list[CheckEntry] = [{**it, "name": f"{it['name']} in {name}", "stack": name} for it in its["checks"]]
    changes, notes = ([f"{name}: {text}" for text in texts] for texts in (its["changes"], its["notes"]))
    job.account_for(lambda: Applied(changes, notes, checks, done["diffs"]))
