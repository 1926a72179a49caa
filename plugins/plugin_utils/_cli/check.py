"""`gpufleet check`: its options, and its answer on the screen or as JSON. docs/check.md is its manual."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from ...module_utils._discovery.environments import environments_in
from ...module_utils._discovery.extensions import python_version
from ...module_utils._errors import GpuFleetError
from ...module_utils._secrets import without_secrets
from .._check import hosts
from .._check.check import Answer, Options, check
from .._check.other_pins import Advice
from .._check.verdicts import HostKind, Problem, Verdict
from .._findings.finding import ERROR
from .._report.text import counted, few, few_hosts, gpu_names, limit_for
from .screen import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Piece, Screen
from .subjects import current_folder, subject_here

_EVIDENCE = 3  # lines for each finding, without --verbose


def run_check(arguments: argparse.Namespace) -> int:
    current_folder()
    screen, progress = Screen(sys.stdout), Screen(sys.stderr)
    extras = [canonicalize_name(name) for text in arguments.extra for name in text.split(",")]
    options = Options(arguments.python, _usual_python(), extras, dict(arguments.env), progress.progress)
    answers = []
    try:
        for answer in check(arguments.what, _hosts(arguments), options):
            progress.progress("")
            answers.append(answer)
            if not arguments.json:
                _show(screen, answer, verbose=arguments.verbose)
    finally:
        progress.progress("")
    if arguments.json:
        print(json.dumps({"schema": 1, "checks": list(map(_as_data, answers))}, indent=1))
    return 0 if all(verdict.fits for answer in answers for verdict in answer.verdicts) else 1


def _hosts(arguments: argparse.Namespace) -> hosts.Hosts:
    is_described = arguments.gpu or arguments.driver is not None
    if arguments.fleet is not None and is_described:
        raise GpuFleetError("--fleet has each host's GPU and driver. Leave out --gpu and --driver, or --fleet.")
    if arguments.fleet is not None:
        return hosts.fleet(Path(os.path.expanduser(arguments.fleet)))
    if is_described:
        return hosts.described([name for text in arguments.gpu for name in text.split(",")], arguments.driver)
    if not sys.platform.startswith("linux"):
        raise GpuFleetError("This is no Linux. Name the machines to check for with --gpu and --driver, or --fleet.")
    return hosts.this_machine()


def _usual_python() -> str:
    """That of the environment into which pip would install."""
    with contextlib.suppress(GpuFleetError):
        for version in filter(None, map(python_version, environments_in(subject_here().path))):
            return version
    return Options.usual_python


def _alike(verdicts: Sequence[Verdict]) -> list[tuple[list[str], Verdict]]:
    """One row for the kinds that differ in nothing that is shown. Those that fit come first."""
    rows: dict[str, tuple[list[str], Verdict]] = {}
    for verdict in verdicts:
        key = repr((_described(verdict.kind), verdict.packages, [it.message for it in verdict.problems]))
        rows.setdefault(key, ([], verdict))[0].extend(verdict.kind.hosts)
    return sorted(((sorted(names), it) for names, it in rows.values()), key=lambda row: (not row[1].fits, row[0]))


def _described(kind: HostKind) -> list[str]:
    facts = kind.facts
    gpus = ", ".join(name.removeprefix("1 x ") for name in gpu_names(facts))
    return [gpus or "none", facts["driver"]["version"] if facts["driver"] else "-", facts["os"]["glibc"] or "-"]


def _versions_in(verdict: Verdict) -> str:
    return few([f"{name} {version}".strip() for name, version in verdict.packages.items()], 6)


def _show(screen: Screen, answer: Answer, *, verbose: bool) -> None:
    rows = _alike(answer.verdicts)
    sets = list(dict.fromkeys(_versions_in(verdict) for _, verdict in rows if verdict.packages))
    screen.gap()
    for_python = f" for Python {answer.python}" if answer.python else ""
    screen.line((without_secrets(answer.name), BOLD), for_python, f": {sets[0]}" if len(sets) == 1 else "")
    screen.gap()
    _show_table(screen, answer, rows, with_versions=len(sets) > 1)
    where: dict[Problem, list[str]] = {}
    for names, verdict in rows:
        for problem in verdict.problems:
            where.setdefault(problem, []).extend(names)
    for problem, names in sorted(where.items(), key=lambda item: item[0].severity != ERROR):
        screen.gap()
        screen.prose((f"{problem.severity}: ", _style(problem)), f"{problem.message} [{problem.id}]", BOLD)
        if answer.hosts.are_named:
            screen.line(f"  {'on':6} {few_hosts(sorted(names))}")
        for text in problem.evidence[: None if verbose else _EVIDENCE]:
            screen.line(f"  {text}")
    screen.gap()
    for note in _notes(answer):
        screen.prose(("note: ", DIM), note)
    screen.gap()
    _show_conclusion(screen, answer)


def _style(problem: Problem) -> str:
    return RED if problem.severity == ERROR else YELLOW


def _show_table(
    screen: Screen, answer: Answer, rows: Sequence[tuple[list[str], Verdict]], *, with_versions: bool
) -> None:
    lines: list[list[Piece]] = []
    for names, verdict in rows:
        problems = verdict.problems
        ids = ", ".join(dict.fromkeys(it.id for it in problems if it.severity == problems[0].severity))
        plain = ("not judged", YELLOW) if _is_unjudged(verdict) else ("no fault found", GREEN)
        result = (f"{problems[0].severity}: {ids}", _style(problems[0])) if problems else plain
        lines.append([few_hosts(names), *_described(verdict.kind), _versions_in(verdict), result])
    headings = ["HOSTS", "GPU", "DRIVER", "GLIBC", "PACKAGES", "RESULT"]
    is_shown = [answer.hosts.are_named, True, True, answer.hosts.are_named and bool(answer.python), with_versions, True]
    columns = [number for number, shown in enumerate(is_shown) if shown]
    screen.table([headings[it] for it in columns], [[line[it] for it in columns] for line in lines])


def _is_unjudged(verdict: Verdict) -> bool:
    """Whether any GPU package that it has must be among those that could not be read."""
    return bool(verdict.not_judged) and not verdict.packages


def _not_judged(answer: Answer) -> dict[str, str]:
    verdicts = [*answer.verdicts, *answer.advice.verdicts]
    return {without_secrets(name): why for verdict in reversed(verdicts) for name, why in verdict.not_judged.items()}


def _notes(answer: Answer) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in _not_judged(answer).items():
        by_reason.setdefault(reason, []).append(name)
    notes = [f"Not fully judged: {', '.join(names)} ({reason})." for reason, names in by_reason.items()]
    for reason in dict.fromkeys(answer.hosts.not_judged.values()):
        names = [name for name, its in answer.hosts.not_judged.items() if its == reason]
        notes.append(f"Not judged: {few_hosts(names)} ({reason}).")
    facts = answer.hosts.kinds[0].facts
    if not facts["gpus"]:
        notes.append("This machine has no NVIDIA GPU. --gpu and --driver describe another, and --fleet takes a report.")
    elif not answer.hosts.are_named and not (facts["driver"] and facts["gpus"][0]["compute_capability"]):
        notes.append(f"The {'GPU' if facts['driver'] else 'driver'} is not known, so nothing is held against it.")
    if not any(verdict.packages or verdict.problems for verdict in answer.verdicts):
        notes.append("It has no GPU package that could be judged.")
    return [*notes, *answer.notes]


def _fitting(answer: Answer) -> list[str]:
    return sorted(name for verdict in answer.verdicts if verdict.fits for name in verdict.kind.hosts)


def _show_pins(screen: Screen, advice: Advice, everywhere: str) -> None:
    screen.line(f"With these pins, no error is found in the packages{everywhere}:")
    screen.line((f"  {shlex.join(map(without_secrets, advice.pins))}", CYAN))
    if advice.drops:
        screen.line(f"  and without your own lines for {', '.join(advice.drops)}")
    for message in dict.fromkeys(
        it.message for verdict in advice.verdicts for it in verdict.problems if it.severity != ERROR
    ):
        screen.prose(("  warning: ", YELLOW), message)


def _show_conclusion(screen: Screen, answer: Answer) -> None:
    advice, fitting = answer.advice, _fitting(answer)
    total = sum(len(verdict.kind.hosts) for verdict in answer.verdicts)
    if answer.hosts.are_named:
        screen.line(f"It fits {len(fitting):,} of {counted(total, 'host')}" + (":" if fitting else "."))
        if fitting:
            screen.line((f"  --limit {shlex.quote(limit_for(fitting))}", CYAN))
        screen.gap()
    everywhere = " on any host" if total > 1 else ""
    if advice.pins or advice.drops:
        _show_pins(screen, advice, everywhere)
    elif advice.clash:
        whom = "all hosts" if total > 1 else "this machine"
        screen.line(f"No release of {advice.framework} on the index is compatible with {whom}:")
        for kind, says in advice.clash:
            screen.prose(f"  {few_hosts(kind.hosts)}: ", says)
    elif answer.python and any(verdict.errors for verdict in answer.verdicts):
        screen.line("No other pins were found that end these errors.")
        if wheels := dict.fromkeys(text for verdict in answer.verdicts for it in verdict.errors for text in it.wheels):
            screen.line(f"Once it is installed, `gpufleet doctor` has a fix with {', '.join(wheels)}.")
    elif all(map(_is_unjudged, answer.verdicts)):
        screen.line("Nothing was judged. `gpufleet doctor` judges what is installed.")
    elif answer.pins and fitting:
        screen.line(f"No error is found in the files{everywhere}. Nothing was run. To install what was checked:")
        screen.line((f"  pip install {shlex.join(map(without_secrets, answer.pins))}", CYAN))
    elif len(fitting) == total:
        screen.line(f"No error is found in the files{everywhere}. Nothing was run.")


def _as_data(answer: Answer) -> dict[str, Any]:
    def row(names: Sequence[str], verdict: Verdict) -> dict[str, Any]:
        facts = verdict.kind.facts
        return {
            "hosts": names,
            "gpus": [{"name": it["name"], "compute_capability": it["compute_capability"]} for it in facts["gpus"]],
            "driver": facts["driver"] and facts["driver"]["version"],
            "glibc": facts["os"]["glibc"],
            "packages": verdict.packages,
            "fits": verdict.fits,
            "findings": [
                {"id": it.id, "severity": it.severity, "message": it.message, "evidence": it.evidence}
                for it in verdict.problems
            ],
        }

    advice, fitting = answer.advice, _fitting(answer)
    return {
        "what": without_secrets(answer.name),
        "python": answer.python,
        "kinds": [row(*it) for it in _alike(answer.verdicts)],
        "fits": fitting,
        "limit": limit_for(fitting) if answer.hosts.are_named and fitting else None,
        "pins": list(
            map(without_secrets, advice.pins or (answer.pins if all(it.fits for it in answer.verdicts) else []))
        ),
        "drop": advice.drops,
        "clash": [{"hosts": kind.hosts, "limit": says} for kind, says in advice.clash],
        "not_judged": {"packages": _not_judged(answer), "hosts": answer.hosts.not_judged},
        "notes": _notes(answer),
        "bytes_fetched": answer.bytes_fetched,
    }
