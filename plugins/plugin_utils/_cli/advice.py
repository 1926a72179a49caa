"""Prints the findings, one list of fixes, and the verdict, below the overview."""

import itertools
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Sequence

from ...module_utils._model.check import SKIPPED
from .._diagnosis.driver.security import SECURITY_FINDINGS, in_one_line
from .._findings.commands import command_for
from .._findings.finding import ERROR, INFO, WARNING, FindingEntry
from .._findings.fixes import Fix, LibraryPath, fix_from_data, needs_root
from .._fixes.choose import fixes_in_order
from .._fixes.managers import notes_of
from .._model.evidence import listed
from .._model.gpu_packages import is_for_gpu, packages_in
from .._planning.repairs import is_repairable
from .._report.text import counted, few
from .screen import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Screen
from .session import Outcome
from .subjects import Subject

_STYLES = {ERROR: RED, WARNING: YELLOW, INFO: DIM}
_IN_FULL = 3  # findings
_EVIDENCE = 4  # lines for each


def show_findings(screen: Screen, outcome: Outcome, *, verbose: bool, in_full: int = _IN_FULL) -> None:
    """To fit one screen, only the first few of the worst severity have their evidence."""
    findings = _problems(outcome)
    if verbose:
        findings += [*(it for it in outcome.findings if it["severity"] == INFO), *_elsewhere(outcome)]
    left_out = 0
    for number, finding in enumerate(findings):
        severity = finding["severity"]
        most = _EVIDENCE if number < in_full and severity == findings[0]["severity"] else 0
        # What a run said is the proof, so it is never left out.
        lines = [it for it in finding["evidence"] if not notes_of([it])]  # those come with the fix
        evidence = [
            it
            for place, it in enumerate(lines)
            if verbose or place < most or (in_full and it.startswith(("run ", "error ")))
        ]
        left_out += len(lines) - len(evidence)
        screen.prose((f"{severity}: ", _STYLES[severity]), f"{finding['message']} [{finding['id']}]", BOLD)
        for text in evidence:
            screen.line(f"  {text}")
        if evidence:
            screen.gap()
    if verbose:
        for note in outcome.facts["notes"]:
            screen.prose(("note: ", DIM), note)
    if left_out and in_full:
        screen.line((f"--verbose shows {counted(left_out, 'more line')} of evidence.", DIM))
    screen.gap()


def show_fixes(screen: Screen, outcome: Outcome, *, offers_fix: bool) -> None:
    """Prints the fixes in the order to run them, under headings that say which need an administrator."""
    problems = _problems(outcome)
    fixes = _without_repeats(fixes_in_order(fix_from_data(it["fix_steps"]) for it in problems))
    offers = [command_line("fix", it) for it in outcome.subjects if offers_fix and it.path in mendable_paths(outcome)]
    for is_theirs, numbered in itertools.groupby(enumerate(fixes, 1), key=lambda pair: needs_root(pair[1])):
        for place, (number, fix) in enumerate(numbered):
            if place == 0:
                heading = "Then" if number > 1 else "To fix it, in this order" if len(fixes) > 1 else "To fix it"
                screen.line((heading + (", ask an administrator to run:" if is_theirs else ":"), BOLD))
            screen.line(f"  {number}. " if len(fixes) > 1 else "  ", (str(command_for(fix, outcome.target)), CYAN))
    for note in dict.fromkeys(note for it in problems for note in notes_of(it["evidence"])):
        screen.prose(("note: ", DIM), note)
    for offer in offers:
        start = "Or, so that it can be undone: " if len(fixes) == 1 else "For the environment's part, reversibly: "
        screen.line(start, (offer, CYAN))
    if fixes and outcome.process:
        stop = f"Stop process {outcome.process['pid']} first (in a notebook, restart the kernel)"
        screen.prose("", f"{stop}: while it runs, it keeps its libraries and variables.")
    screen.gap()


def show_verdict(screen: Screen, outcome: Outcome) -> None:
    problems = _problems(outcome)
    counts = Counter(finding["severity"] for finding in problems)
    tally = listed([counted(counts[it], it) for it in (ERROR, WARNING) if counts[it]] or [""])
    if security := in_one_line(_elsewhere(outcome)):
        screen.prose("", security, DIM)
    others = [it["id"] for it in _elsewhere(outcome) if it["severity"] != INFO and it["id"] not in SECURITY_FINDINGS]
    if others:
        screen.prose(("Elsewhere on this machine: ", DIM), f"{listed(others)}. The doctor's --verbose has the details.")
    if unseen := [subject.path for subject in outcome.subjects if not outcome.is_seen(subject)]:
        screen.prose("", f"gpufleet could not look at {listed(unseen)}.", RED)
    elif counts[ERROR]:
        screen.line((f"{tally}.", RED))
    else:
        # A subject with a warning gets no all-clear: it may depend on import order, or may not have been inspected.
        doubted = {finding["subject"] for finding in problems}
        for subject in outcome.subjects:
            if subject.path not in doubted:
                screen.prose("", *_all_clear(outcome, subject))
        if tally:
            screen.line((f"No error, and {tally}.", YELLOW))
        for subject in outcome.subjects:
            _show_what_was_not_run(screen, outcome, subject)


def mendable_paths(outcome: Outcome) -> set[str]:
    return {it["subject"] for it in _problems(outcome) if is_repairable(fix_from_data(it["fix_steps"]), it["subject"])}


def command_line(verb: str, subject: Subject) -> str:
    return shlex.join([*_program(), verb, *([] if subject.is_default else [subject.path])])


def _program() -> list[str]:
    """The words that start gpufleet, in the form that works for this installation."""
    archive = getattr(sys.modules[__name__].__loader__, "archive", None)
    if archive:
        return [sys.executable, archive]
    return ["gpufleet"] if shutil.which("gpufleet") else [sys.executable, "-m", "gpufleet"]


def _problems(outcome: Outcome) -> list[FindingEntry]:
    """The worst first, and among equals those of the subjects before the machine's own."""
    paths = {subject.path for subject in outcome.subjects}
    problems = [finding for finding in outcome.findings if finding["severity"] != INFO]
    return sorted(problems, key=lambda finding: (finding["severity"] != ERROR, finding["subject"] not in paths))


def _elsewhere(outcome: Outcome) -> list[FindingEntry]:
    return [finding for finding in outcome.result["findings"] if finding not in outcome.findings]


def _without_repeats(fixes: Sequence[Fix]) -> list[Fix]:
    """Drops a fix that only adds folders to LD_LIBRARY_PATH if another fix adds those and more."""

    def added(fix: Fix) -> set[str]:
        step = fix[0]
        return set(step.folders) if len(fix) == 1 and isinstance(step, LibraryPath) and step.keeps_others else set()

    return [fix for fix in fixes if not added(fix) or not any(added(fix) < added(other) for other in fixes)]


def _all_clear(outcome: Outcome, subject: Subject) -> tuple[str, str]:
    """Only a run shows that something works."""
    packages = [(it, its) for it in outcome.environments(subject) for its in packages_in(it)]
    if not (packages or subject.is_program):
        return f"{subject.path} has no GPU package. Is it the environment that you meant?", YELLOW
    checks = [check for check in outcome.result["checks"] if check["subject"] == subject.path]
    if outcome.was_refused(subject):
        return f"No fault found in the files of {subject.path}, but nothing in it could be run.", YELLOW
    if all(check["status"] == SKIPPED for check in checks):
        return f"No fault found in the files of {subject.path}.", GREEN
    if any(check["status"] == SKIPPED for check in checks):
        return f"No fault found in {subject.path}, as far as it could be run.", GREEN
    if any(check["needs_gpu"] for check in checks):
        return f"{subject.path} works on the GPU.", GREEN
    if any(is_for_gpu(package, environment) for environment, package in packages):
        return f"No fault found in {subject.path}, whose GPU packages were given no work on a GPU.", GREEN
    return f"{subject.path} works on the CPU. Nothing in it is built for CUDA.", GREEN


def _show_what_was_not_run(screen: Screen, outcome: Outcome, subject: Subject) -> None:
    unrun = [
        f"{it['package']} {it['version']}" for it in outcome.result["not_run"] if it["environment"] == subject.path
    ]
    if subject.is_program:
        command = shlex.join([*_program(), "run", "--", subject.path])
        screen.line(("Not run: ", DIM), "the program. To see what it really loads: ", (command, CYAN))
    elif unrun and not outcome.has_run:
        screen.line(("Not run: ", DIM), f"{few(unrun, 6)}. To run them: ", (command_line("doctor", subject), CYAN))
    elif not outcome.facts["gpus"] and any(
        it["needs_gpu"] for it in outcome.result["checks"] if it["subject"] == subject.path
    ):
        screen.prose(
            ("Not run: ", DIM), "any work on a GPU, since this machine has none. On a cluster, run this in a job."
        )
