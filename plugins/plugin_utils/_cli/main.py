"""The command `gpufleet`: its arguments, and its exit status. docs/doctor.md is its manual."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence

from ...module_utils._errors import GpuFleetError

DEFAULT_TIMEOUT = 300  # a first import from a network file system can take minutes
COULD_NOT_LOOK, INTERRUPTED = 2, 130
_STATUSES = "Exit status: 0, or 1 if an error remains, or 2 if it could not look."
_ACTIVE = "(default: the active venv or conda environment, else that of the python on PATH)"


def main(words: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the locale may be unable to encode a path
    parser = _parser()
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version  # noqa: PLC0415 - slow to import

        print("gpufleet", version("gpufleet"))
        return 0
    if arguments.command is None:
        parser.print_help()
        return COULD_NOT_LOOK
    if arguments.command in ("doctor", "explain"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends the package that it is running
    from .dispatch import dispatch  # noqa: PLC0415 - --help needs none of it

    try:
        return dispatch(arguments)
    except GpuFleetError as error:
        from .screen import RED, Screen  # noqa: PLC0415

        Screen(sys.stderr).prose(("gpufleet: ", RED), str(error))
        return COULD_NOT_LOOK
    except KeyboardInterrupt:
        print("\ngpufleet: interrupted. Run the command again to finish it.", file=sys.stderr)
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpufleet",
        description="Says whether the GPU packages of a Python environment work, and fixes them. "
        "Start with `gpufleet doctor`, which changes nothing.",
        epilog=_STATUSES,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", epilog=_STATUSES)

    doctor = command("doctor", "run each GPU package of an environment, and say why one fails")
    doctor.add_argument("paths", nargs="*", metavar="PATH", help=f"an environment, its python, or a program {_ACTIVE}")
    doctor.add_argument("--pid", type=int, metavar="N", help="a running process, with what it has really mapped")
    doctor.add_argument("--quick", action="store_true", help="only read files, and run nothing")
    doctor.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help=f"for each package (default: {DEFAULT_TIMEOUT} seconds)",
    )
    run = commands.add_parser(
        "run",
        help="run any command, and then explain what it failed to load",
        description="Run any command, and then explain on standard error what it and its children failed to load.",
        epilog="The exit status is the command's.",
        usage="gpufleet run [-h] -- COMMAND [ARGUMENT ...]",
    )
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND")
    explain = command("explain", "name the finding behind an error message, and check this machine for it")
    explain.add_argument(
        "text", nargs="+", metavar="TEXT", help="the message, a file that has it, or - for standard input"
    )
    fix = command("fix", "fix an environment, reversibly and without root")
    undo = command("undo", "undo the last fix of an environment")
    fix.add_argument("-y", "--yes", action="store_true", help="do not ask")
    fix.add_argument("--quick", action="store_true", help="only read files, before and after, and run no package")
    fix.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help=f"for each package (default: {DEFAULT_TIMEOUT} seconds)",
    )
    for it in (fix, undo):
        it.add_argument("path", nargs="?", metavar="PATH", help=f"an environment or its python {_ACTIVE}")
        it.add_argument("-n", "--dry-run", action="store_true", help="only show what would be done")
        it.add_argument(
            "--when-busy",
            choices=("refuse", "proceed"),
            default="refuse",
            help="if a running process uses the files (default: refuse)",
        )
    for it in (doctor, fix, undo):
        it.add_argument("-v", "--verbose", action="store_true", help="show all the evidence, and mere information")
        output = it.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true", help="print a report.json of this machine")
        if it is doctor:
            output.add_argument("--markdown", action="store_true", help="print a short report for a bug ticket")
        it.add_argument("--html", metavar="FILE", help="also write the report as a page")
    return parser


def _seconds(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**6):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 300")
    return int(text)
