"""Runs the subjects' GPU packages, and prints a line for each."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple, cast

from ...module_utils._model.check import FAILED, PASSED, SKIPPED, CheckEntry
from ...module_utils._probes.compute import choose_gpus
from ...module_utils._probes.packages import package_checks
from .._jobs.result import add_diagnosis, blank_result
from .._model.evidence import listed
from .._model.gpu_packages import packages_in
from .screen import BOLD, GREEN, RED, YELLOW, Piece, Screen
from .session import Outcome, runs_for, with_findings

WORKS, IMPORTS, PARTLY_RUN, FAILS, NOT_RUN = "works", "imports", "partly run", "fails", "not run"
_STYLES = {WORKS: GREEN, IMPORTS: GREEN, PARTLY_RUN: YELLOW, FAILS: RED, NOT_RUN: YELLOW}
_LONGEST_ERROR = 100  # its finding has the whole text


class PackageLine(NamedTuple):
    environment: str
    title: str
    result: str
    detail: str


def run_packages(outcome: Outcome, timeout: int, progress: Callable[[str], None]) -> Outcome:
    runs = runs_for(outcome.subjects, outcome.facts)
    numbers, total = itertools.count(1), sum(len(it["workloads"]) for it in runs)
    checks = []
    if total:
        gpus = choose_gpus([], busy_too=False, required=False)
        try:
            checks = list(
                package_checks(runs, gpus, timeout, lambda it: progress(f"Running {it} ({next(numbers)} of {total})"))
            )
        finally:
            progress("")
    result = blank_result(outcome.result["job"])
    result["facts"], result["checks"] = outcome.facts, [cast("CheckEntry", asdict(check)) for check in checks]
    add_diagnosis(result, outcome.target, outcome.index_for)
    of_the_process = [it for it in outcome.result["findings"] if it["id"] == "process-differs"]
    return replace(outcome, result=with_findings(result, of_the_process), has_run=True)


def package_lines(outcome: Outcome) -> Iterator[PackageLine]:
    titles = {(it["path"], its.name): its.title for it in outcome.facts["environments"] for its in packages_in(it)}
    for (path, package, version), group in itertools.groupby(
        outcome.result["checks"], key=lambda it: (str(it["subject"]), str(it.get("package")), it["version"])
    ):
        yield PackageLine(path, titles.get((path, package), f"NCCL {version}"), *_summed_up(list(group)))


def _summed_up(checks: Sequence[CheckEntry]) -> tuple[str, str]:
    failed, done, skipped = ([it for it in checks if it["status"] == status] for status in (FAILED, PASSED, SKIPPED))
    if failed:
        error = failed[0]["detail"]
        return FAILS, error if len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}..."
    if not done:
        return NOT_RUN, skipped[0]["detail"]
    work = [it["detail"] for it in done if not it["name"].startswith("import")]
    if not (work or skipped):
        return IMPORTS, "it was given no work"
    # Names each device only once, as in "convolves and trains on GPU 0".
    said = re.sub(r"( on (?:the CPU|GPU \S+?\b))(?=.*\1)", "", listed(work or ["imports"]))
    if not skipped:
        return WORKS, said
    left_out = (
        f"{'on a GPU' if it['needs_gpu'] else 'the step ' + it['name'].split()[0]} ({it['detail']})" for it in skipped
    )
    return PARTLY_RUN, f"{said}; not {' or '.join(dict.fromkeys(left_out))}"


def show_runs(screen: Screen, outcome: Outcome) -> None:
    for path, group in itertools.groupby(package_lines(outcome), key=lambda it: it.environment):
        if len(outcome.subjects) > 1:
            screen.line((path, BOLD))
        rows: list[list[Piece]] = [[it.title, (it.result, _STYLES[it.result]), it.detail] for it in group]
        screen.table(("PACKAGE", "RESULT", "DETAIL"), rows)
        screen.gap()
