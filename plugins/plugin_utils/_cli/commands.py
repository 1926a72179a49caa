"""doctor, fix and undo."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...module_utils._errors import GpuFleetError
from .._diagnosis.failed_runs import RUN_OF
from .._findings.finding import ERROR, INFO
from .._jobs.job import Job
from .._jobs.repair import repair, undo
from .._machine.machine import StepFailed
from .advice import command_line, mendable_paths, show_findings, show_fixes, show_verdict
from .overview import show_overview
from .processes import RunningProcess
from .screen import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Screen
from .session import Outcome, Session
from .subjects import REPAIRS_FOLDERS, Subject, variables_for


@dataclass(frozen=True)
class Commands:
    session: Session
    screen: Screen
    verbose: bool = False
    aside: Screen | None = None  # for progress

    def doctor(
        self, subjects: Sequence[Subject], process: RunningProcess | None = None, timeout: int | None = None
    ) -> Outcome:
        """Each package may take `timeout` seconds. With none, nothing is run."""
        outcome = self.session.examine(subjects, process)
        show_overview(self.screen, outcome, verbose=self.verbose)
        if timeout:
            from .runs import run_packages, show_runs  # noqa: PLC0415 - a quick look needs none of it

            outcome = run_packages(outcome, timeout, self.aside.progress if self.aside else lambda _: None)
            show_runs(self.screen, outcome)
        self._advise(outcome, offers_fix=True)
        return outcome

    def fix(self, subject: Subject, *, dry_run: bool, yes: bool) -> Outcome:
        plan = self._change("repair", repair, subject, check_mode=True)
        if plan.result["error"] or not plan.result["changed"]:
            if not plan.result["error"] and plan.exit_status != 2:
                heading = f"There is nothing that gpufleet can fix in {subject.path}."
                if mendable_paths(plan):  # its notes say why not, as when the index lacks the wheel
                    self._list(heading, plan)
                else:
                    self.screen.prose("", heading, BOLD)
            return self._conclude(replace(plan, check_mode=dry_run), subject)
        show_findings(self.screen, plan, verbose=self.verbose, in_full=0)
        self._list("gpufleet would:" if dry_run else "gpufleet will:", plan)
        if dry_run or not (yes or self._agrees()):
            self.screen.line("Nothing was changed.")
            return plan
        self.screen.gap()
        done = self._change("repair", repair, subject, check_mode=False)
        if not done.result["error"] and done.result["changes"] != plan.result["changes"]:
            self._list("With the versions settled, that was:", done)
        if done.result["changed"] and not done.result["error"]:
            self._say_how_it_went(plan, done, subject)
        return self._conclude(done, subject)

    def _say_how_it_went(self, plan: Outcome, done: Outcome, subject: Subject) -> None:
        from .runs import show_runs  # noqa: PLC0415

        show_runs(self.screen, done)
        for note in (it for it in done.result["notes"] if it not in plan.result["notes"]):
            self.screen.line(("note: ", DIM), note)
        is_whole = not any(it["severity"] == ERROR and it["subject"] == subject.path for it in done.findings)
        verdict = ("Done.", GREEN) if is_whole else ("That cured only a part.", YELLOW)
        self.screen.line(verdict, " To undo it: ", (command_line("undo", subject), CYAN))

    def undo(self, subject: Subject, *, dry_run: bool) -> Outcome:
        done = self._change("rollback", undo, subject, check_mode=dry_run)
        if done.result["changed"] and dry_run:
            self._list("gpufleet would:", done)
            self.screen.line("Nothing was changed.")
            return done
        if done.result["changed"] and not done.result["error"]:
            self.screen.line(("Done.", GREEN), f" The last fix of {subject.path} is undone.")
        elif not done.result["error"] and done.exit_status != 2:
            self.screen.prose("", f"There is nothing to undo: {subject.path} has no fix on record.", BOLD)
        return self._conclude(done, subject)

    def _change(self, name: str, work: Callable[[Job], None], subject: Subject, *, check_mode: bool) -> Outcome:
        """Inspects the environment as if activated, since a fix may be in its activation script."""
        if subject.is_program:
            raise GpuFleetError(f"{subject.path} is a program, and only Python environments can be fixed. Use doctor.")

        def explained(job: Job) -> None:
            try:
                work(job)
            except GpuFleetError as error:
                if job.result["facts"] is None:
                    job.observe()
                raise GpuFleetError(f"{error}{_way_out(error, job, subject)}") from error

        return self.session.carry_out(name, explained, [replace(subject, needs_activation=True)], check_mode=check_mode)

    def _conclude(self, done: Outcome, subject: Subject) -> Outcome:
        """Prints the environment's state after a fix or an undo."""
        if done.result["error"]:
            self.screen.gap()
            self.screen.prose(("failed: ", RED), done.result["error"])
            return done
        if variables_for(subject) != variables_for(done.subjects[0]):
            as_it_is = self.session.examine([subject])
            if _faults(as_it_is) != _faults(done):
                self.screen.line(("This shell lacks what its activation now sets.", YELLOW), " Activate it afresh:")
                self.screen.line("  ", (_activation(done), CYAN))
                if not done.result["changed"]:
                    done = replace(as_it_is, check_mode=done.check_mode)
        self.screen.gap()
        self._advise(done, offers_fix=False)
        return done

    def _advise(self, outcome: Outcome, *, offers_fix: bool) -> None:
        show_findings(self.screen, outcome, verbose=self.verbose)
        show_fixes(self.screen, outcome, offers_fix=offers_fix)
        show_verdict(self.screen, outcome)

    def _list(self, heading: str, plan: Outcome) -> None:
        self.screen.line((heading, BOLD))
        for change in plan.result["changes"]:
            self.screen.line(f"  {change}")
        for note in plan.result["notes"]:
            self.screen.line(("note: ", DIM), note)  # unbroken, since some end in a command
        self.screen.gap()

    def _agrees(self) -> bool:
        self.screen.line(("Go ahead? [y/N] ", BOLD), end="")
        answer = sys.stdin.readline() if sys.stdin else ""
        if not answer:
            self.screen.line("no answer came. Where nobody can be asked, use --yes.")
        return answer.strip().lower() in ("y", "yes")


def _way_out(error: GpuFleetError, job: Job, subject: Subject) -> str:
    """Extra advice for users of the command, since the job's own message is written for a playbook."""
    if isinstance(error, StepFailed) and error.is_busy:
        return " With this command, that is --when-busy=proceed."
    if isinstance(error, StepFailed) and not os.access(subject.path, os.W_OK):
        line = job.target.playbook(job.name, job.target.limit, gpu_environments=subject.path)
        return f" You cannot write to {subject.path}, so ask its owner to run this, or an administrator: {line}"
    return ""


def _faults(outcome: Outcome) -> set[str]:
    """Those that the files show."""
    return {it["key"] for it in outcome.result["findings"] if it["severity"] != INFO and RUN_OF not in it["key"]}


def _activation(outcome: Outcome) -> str:
    environment = outcome.facts["environments"][0]
    if environment["kind"] == "conda":
        conda = os.path.basename(environment["conda"] or "conda")
        first = f"{shlex.quote(conda)} deactivate; " if "CONDA_PREFIX" in os.environ else ""
        return first + shlex.join([conda, "activate", environment["path"]])
    first = "deactivate; " if REPAIRS_FOLDERS in os.environ else ""
    return first + shlex.join(["source", f"{environment['path']}/bin/activate"])
