"""The command `gpufleet`: its arguments, and its exit status. docs/doctor.md is its manual."""

import argparse
import io
import os
import re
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
    if arguments.command == "check" and not arguments.what:
        parser.error("check needs requirements, a file or an image, such as `gpufleet check torch`")
    if arguments.command in ("doctor", "explain"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly
    if arguments.command in ("doctor", "explain", "check"):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends what it runs, and tidies up
    from .dispatch import dispatch  # noqa: PLC0415 - --help needs none of it

    try:
        return dispatch(arguments)
    except GpuFleetError as error:
        from .screen import RED, Screen  # noqa: PLC0415

        Screen(sys.stderr).prose(("gpufleet: ", RED), str(error))
        return COULD_NOT_LOOK
    except BrokenPipeError:  # a command that has files to delete does not let SIGPIPE end it
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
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
    _add_check(command("check", "say whether requirements, a lock file or an image would run on your GPUs"))
    fix = command("fix", "fix an environment, reversibly and without root")
    undo = command("undo", "undo the last fix of an environment")
    fix.add_argument("-y", "--yes", action="store_true", help="do not ask")
    fix.add_argument("--quick", action="store_true", help="only read files, before and after, and run no package")
    for it in (doctor, fix):
        it.add_argument(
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


def _add_check(check: argparse.ArgumentParser) -> None:
    check.description = (
        "Say whether requirements, a lock file or an image would run on this machine, a described one or a fleet. "
        "Nothing is installed, built or run."
    )
    check.add_argument(
        "what",
        nargs="*",
        action="extend",
        metavar="WHAT",
        help="requirements such as torch==2.5.1; a uv.lock, pylock.toml, poetry.lock, pyproject.toml or requirements "
        "file; an image as NAME:TAG, its archive, or its unpacked root",
    )
    check.add_argument("-r", dest="what", action="append", metavar="FILE", help="a requirements file, as with pip")
    check.add_argument("--fleet", metavar="REPORT.json", help="check for every host of this report")
    check.add_argument(
        "--gpu", action="append", default=[], metavar="NAME", help="such as A100 or 8.0; may be repeated"
    )
    check.add_argument("--driver", metavar="VERSION", help="such as 550.127.05")
    check.add_argument("--python", type=_python, metavar="X.Y", help="(default: the project's, else the active one)")
    check.add_argument(
        "--extra", action="append", default=[], metavar="NAME", help="include this extra or group of the project"
    )
    check.add_argument(
        "--env", action="append", default=[], type=_variable, metavar="NAME=VALUE", help="a variable that jobs have"
    )
    check.add_argument("-v", "--verbose", action="store_true", help="show all the evidence")
    check.add_argument("--json", action="store_true", help="print the answer as JSON")


def _python(text: str) -> str:
    found = re.fullmatch(r"(?:python)?(3\.[0-9]{1,2})(?:\.[0-9]+)?(t?)", text.strip())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a version of Python, such as 3.12")
    return found[1] + found[2]


def _variable(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _seconds(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**6):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 300")
    return int(text)
