"""Runs the command that the arguments name, and writes its report."""

from __future__ import annotations

import argparse
import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ...module_utils._errors import GpuFleetError
from .commands import Commands
from .processes import read_process
from .screen import DIM, Screen
from .session import Outcome, Session
from .subjects import Subject, current_folder, subject_here

if TYPE_CHECKING:
    from .._report.schema import HostWithProcess, Report


def dispatch(arguments: argparse.Namespace) -> int:
    if arguments.command == "check":
        from .check import run_check  # noqa: PLC0415

        return run_check(arguments)
    if not sys.platform.startswith("linux"):
        raise GpuFleetError("This is no Linux. Run gpufleet on the machine that has the GPUs, or inside WSL.")
    if arguments.command == "run":
        from .traced_command import run_traced  # noqa: PLC0415

        return run_traced(arguments.words, Screen(sys.stderr))
    if arguments.command == "explain":
        from .explain import explain  # noqa: PLC0415

        return explain(arguments.text, Screen(sys.stdout))
    page = _page_file(arguments.html) if arguments.html is not None else None
    stream: TextIO = sys.stdout
    is_markdown = arguments.command == "doctor" and arguments.markdown
    if arguments.json or is_markdown:  # fix and undo still show their changes and prompt, on stderr
        stream = io.StringIO() if arguments.command == "doctor" else sys.stderr
    screen = Screen(stream)
    outcome = _run(arguments, screen)
    if arguments.json:
        from .._report.files import as_json  # noqa: PLC0415 - most runs need no report

        sys.stdout.write(as_json(report_of(outcome)))
    if is_markdown:
        from .markdown import as_markdown  # noqa: PLC0415

        sys.stdout.write(as_markdown(outcome))
    if page:
        _write_page(page, outcome)
        screen.line(("The report is in ", DIM), str(page))
    return outcome.exit_status


def subjects_named(names: list[str]) -> list[Subject]:
    """The named subjects, without duplicates, each with this process's environment variables."""
    subjects = [subject_here(name) for name in names]
    return list({subject.path: subject for subject in subjects}.values())


def report_of(outcome: Outcome) -> Report:
    from .._report.model import build_report  # noqa: PLC0415

    host = outcome.target.host
    report = build_report(outcome.run, {host: outcome.result}, check_mode=outcome.check_mode)
    if outcome.process:
        entry: HostWithProcess = {**report["hosts"][host], "process": outcome.process}
        report["hosts"][host] = entry
    return report


def _run(arguments: argparse.Namespace, screen: Screen) -> Outcome:
    if arguments.command == "doctor":
        process = None if arguments.pid is None else read_process(arguments.pid)
        subjects = [process.subject()] if process else []
        subjects += [it for it in subjects_named(arguments.paths) if not subjects or it.path != subjects[0].path]
        with Session() as session:
            commands = Commands(session, screen, arguments.verbose, Screen(sys.stderr))
            return commands.doctor(
                subjects or [subject_here()], process, None if arguments.quick else arguments.timeout
            )
    subject = subject_here(arguments.path)
    timeout = arguments.timeout if arguments.command == "fix" and not arguments.quick else None
    with Session(lambda text: screen.line((text, DIM)), arguments.when_busy, timeout) as session:
        commands = Commands(session, screen, arguments.verbose)
        if arguments.command == "fix":
            return commands.fix(subject, dry_run=arguments.dry_run, yes=arguments.yes)
        return commands.undo(subject, dry_run=arguments.dry_run)


def _page_file(name: str) -> Path:
    """Checked first, so that a fix is not made and its report then lost."""
    path = Path(current_folder(), os.path.expanduser(name))
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise GpuFleetError(f"--html cannot write to {path}. Give a file in a folder that you can write to.")
    return path


def _write_page(path: Path, outcome: Outcome) -> None:
    from .._report.files import page  # noqa: PLC0415

    try:
        path.write_text(page(report_of(outcome)), encoding="utf-8")
    except OSError as error:
        raise GpuFleetError(f"--html cannot write to {path}: {error.strerror}. Give another file.") from error
