"""Gives each finding its fix: first for each job and its environment, and then, for what is left, for the host.

Findings whose fixes interact all get the same combined fix. The other fixes can be run in any order.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.finding import INFO, Finding
from .._findings.fixes import (
    CondaInstall,
    CondaRemove,
    Fix,
    FixStep,
    InstallComponents,
    LibraryPath,
    PipInstall,
    PipUninstall,
    ProjectCommand,
)
from .._model.consumers import SYSTEM, Copies, key_of
from .._model.evidence import line
from .known_releases import component_in
from .managers import concerns, through_managers
from .objections import from_elsewhere, objections
from .outcome import NoFixError, Outcome, by_the_tables, with_frameworks_held
from .playbook_options import with_playbook_options
from .requirements import is_over, name_of
from .search import ENVIRONMENT, HOST, JOB, Choices, Judge, Search, frameworks_replaced_by, scope_of
from .wanted import CONDA, Part, Wanted, parts_of

if TYPE_CHECKING:
    from .._catalog.python_index import PythonIndex

IndexFor = Callable[[EnvironmentFacts], "PythonIndex"]
_NO_FIX = "no fix"


def choose_fixes(findings: Sequence[Finding], facts: Facts, judge: Judge, index_for: IndexFor | None) -> list[Finding]:
    """`judge` applies the rules to facts. Returns the findings in the same order."""
    chosen: dict[str, Finding] = {}
    # A harmful entry that many jobs have is reported once, and no fix for one of those jobs may bring it back.
    shared = [it for it in findings if it.severity != INFO and not (it.consumer and it.consumer.subject)]
    start = Wanted(off_path=tuple(entry for it in shared for step in it.fix for entry in getattr(step, "without", ())))
    for its_findings, its_facts in _jobs(findings, facts):
        chosen |= _for_a_job(its_findings, its_facts, judge, start, index_for)
    chosen |= _for_the_host([chosen.get(it.key, it) for it in findings], chosen, facts, judge)
    return through_managers([replace(chosen.get(it.key, it), proposals=()) for it in findings], facts)


def _jobs(findings: Sequence[Finding], facts: Facts) -> Iterator[tuple[list[Finding], Facts]]:
    """The findings of each environment, each program and the system, with no more facts than they depend on."""
    by_subject: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if any(scope_of(it) != HOST for it in finding.candidates):
            by_subject[finding.subject].append(finding)
    if not by_subject:
        return
    environments: dict[str, list[EnvironmentFacts]] = defaultdict(list)
    for environment in facts["environments"]:
        environments[key_of(environment)].append(environment)  # the user may name it again, with other variables
    copies = Copies(facts)
    for same in environments.values():
        if its := [it for it in by_subject[same[0]["path"]] if concerns(it, same[0])]:
            by_subject[same[0]["path"]] = [it for it in by_subject[same[0]["path"]] if not concerns(it, same[0])]
            yield its, {**copies.seen_from(same[0]), "environments": same, "binaries": []}
    for path in dict.fromkeys(it["path"] for it in facts["binaries"]):
        if its := by_subject.pop(path, []):
            yield its, {**facts, "environments": [], "binaries": [it for it in facts["binaries"] if it["path"] == path]}
    if its := [it for rest in by_subject.values() for it in rest if it.consumer and it.consumer.kind == SYSTEM]:
        yield its, {**facts, "environments": [], "binaries": []}


def _for_a_job(
    findings: Sequence[Finding], facts: Facts, judge: Judge, start: Wanted, index_for: IndexFor | None
) -> dict[str, Finding]:
    environment = next(iter(facts["environments"]), None)
    unfit = {name for it in findings if it.severity != INFO for name in frameworks_replaced_by(it.candidates[0])}

    def settle(wanted: Wanted) -> Outcome:
        if environment is None:
            return Outcome(wanted)
        for objection in from_elsewhere(wanted, environment):
            raise NoFixError(objection)
        if index_for and wanted.packages and environment["python_version"]:
            from .published import by_the_index  # noqa: PLC0415 - slow to import

            outcome = by_the_index(wanted, environment, facts, index_for)
        else:
            outcome = by_the_tables(wanted, environment, facts)
        for objection in objections(outcome, environment, facts, unfit):
            raise NoFixError(objection)
        return outcome

    return _searched(findings, Search(facts, judge, settle, (JOB, ENVIRONMENT)), start, facts)


def _for_the_host(findings: Sequence[Finding], tried: Iterable[str], facts: Facts, judge: Judge) -> dict[str, Finding]:
    """All jobs share the host's libraries, so a run of gpu.yml is judged on all of them."""
    left = [
        replace(it, proposals=tuple(fix for fix in it.candidates if scope_of(fix) == HOST))
        for it in findings
        if it.proposals or it.key not in tried
    ]
    chosen = {it.key: replace(it, fix=it.proposals[0]) for it in left if it.proposals}
    installs = [it for it in chosen.values() if any(isinstance(step, InstallComponents) for step in it.fix)]
    if installs:
        chosen |= _searched(installs, Search(facts, judge, Outcome, (HOST,)), Wanted(), facts)
    # A finding that has a fix after all needs no word on why a smaller one would not do.
    return {
        key: replace(
            it,
            fix=with_playbook_options(it.fix, facts),
            evidence=[text for text in it.evidence if not (it.fix and text.startswith(_NO_FIX))],
        )
        for key, it in chosen.items()
    }


def _searched(findings: Sequence[Finding], search: Search, start: Wanted, facts: Facts) -> dict[str, Finding]:
    """The problems are cured together. The fix for mere information influences no other."""
    chosen: dict[str, Finding] = {}
    for group in ([it for it in findings if it.severity != INFO], *([it] for it in findings if it.severity == INFO)):
        choices = search.choose(group, start)
        chosen |= {it.key: _with_choice(it, choices, facts) for it in group}
    return chosen


def _with_choice(finding: Finding, choices: Choices, facts: Facts) -> Finding:
    """Without a choice, the finding keeps its proposals for a search of a larger scope."""
    if finding.key not in choices.parts:
        why = [line(_NO_FIX, reason) for reason in [choices.refusals[finding.key]] if reason]
        return replace(finding, fix=(), proposals=finding.candidates, evidence=[*finding.evidence, *why])
    outcome = choices.last.outcome
    wanted = replace(outcome.wanted, actions=choices.last.wanted.actions)
    jobs = [*facts["environments"], *facts["binaries"], facts["system"]]
    entries = finding.consumer.library_path if finding.consumer else jobs[0]["library_path"]
    fix = wanted.steps(_with_related(choices.parts[finding.key], choices, wanted), [it["path"] for it in entries])
    environment = next(iter(facts["environments"]), None)
    if environment is None or not any(isinstance(it, PipInstall | CondaInstall) for it in fix):
        return replace(finding, fix=fix, proposals=())
    fix = tuple(_for_its_installer(step, wanted, environment) for step in fix)
    notes = _notes(fix, outcome, environment, is_trusted=finding.key in choices.last.trusted)
    return replace(finding, fix=fix, proposals=(), evidence=[*finding.evidence, *notes])


def _with_related(parts: set[Part], choices: Choices, wanted: Wanted) -> set[Part]:
    """Adds what other findings' fixes change together with these packages.

    An installer that follows dependencies may move any package, so all that pip does then belongs together.
    """
    of_pip = parts_of((*wanted.packages.values(), *wanted.removed.values()))
    groups = [*choices.parts.values(), *([of_pip] if wanted.follows_dependencies else [])]
    while related := [its for its in groups if its & parts & {*of_pip, CONDA} and not its <= parts]:
        parts = parts.union(*related)
    return parts


def _for_its_installer(step: FixStep, wanted: Wanted, environment: EnvironmentFacts) -> FixStep:
    if isinstance(step, CondaInstall | CondaRemove):
        return replace(step, program=environment["conda"] or "conda")
    return with_frameworks_held(step, wanted, environment) if isinstance(step, PipInstall) else step


def _notes(fix: Fix, outcome: Outcome, environment: EnvironmentFacts, *, is_trusted: bool) -> Iterator[str]:
    installs = [step for step in fix if isinstance(step, PipInstall)]
    named = {name_of(it) for step in installs for it in step.requirements}
    for pin in outcome.pins_after(environment["pins"], environment):
        if pin["requires"] in named and component_in(pin["requires"]) and "extra" not in pin["marker"] and is_over(pin):
            yield line(
                "note",
                f"the fix overrides {pin['package']}'s pin {pin['specifier']}, since it also works with a later minor",
            )
    if any(isinstance(step, CondaInstall) for step in fix):
        yield line("note", "the fix was not tried, since only conda can tell what it would install")
    elif any(step.from_source for step in installs):
        yield line("note", "the fix was not tried, since it builds from source")
    elif outcome.untried:
        yield line("note", f"the fix was not tried against real releases, since {outcome.untried}")
    elif is_trusted:
        yield line("note", "the fix names releases that exist, but only a run can show that it cures this")


def fixes_in_order(proposed: Iterable[Fix]) -> list[Fix]:
    """Distinct fixes: first for environments, then for the host, then variables, which may name the new files."""

    def turn(fix: Fix) -> tuple[int, int]:
        if any(isinstance(it, PipInstall | PipUninstall | CondaInstall | CondaRemove | ProjectCommand) for it in fix):
            return 0, 0
        if fixes.needs_root(fix):
            return 1, 0
        # Of two fixes that set the whole library path, the one for a job includes the one for the system.
        paths = [step for step in fix if isinstance(step, LibraryPath)]
        return 2 + any(it.keeps_others for it in paths), sum(len(it.without) for it in paths)

    return sorted(dict.fromkeys(filter(None, proposed)), key=turn)
