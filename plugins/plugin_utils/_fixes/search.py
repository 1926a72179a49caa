"""Tries the fixes that the rules propose, and keeps the first that cures a finding and breaks nothing.

A proposal is added to the wanted state, that state is simulated, and the same rules judge the result. Whatever they
then find has proposals of its own, which are tried on top. So a new torch gets a torchvision that fits it, although
no rule knows of both.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._model.facts import Facts
from ...module_utils._nvidia.families import FAMILIES
from .._findings import fixes
from .._findings.finding import INFO, SEVERITIES, Finding
from .._findings.fixes import (
    CondaInstall,
    Fix,
    FixStep,
    InstallComponents,
    LibraryPath,
    PipInstall,
    PipUninstall,
    Shell,
)
from .._model.evidence import listed
from .known_releases import component_in, framework_of, frameworks
from .outcome import NoFixError, Outcome
from .requirements import is_exact, name_of
from .simulate import simulate
from .wanted import Part, Wanted, names_in, parts_of, project_of

Judge = Callable[[Facts], Sequence[Finding]]
JOB, ENVIRONMENT, HOST = range(3)  # how much a fix changes
# The simulation shows whether these are cured. For any other finding it only shows what a fix would break.
_SIMULATED = {
    *("library-missing", "library-unreachable", "soname-mismatch", "symbol-missing", "mixed-install", "stub-driver"),
    *("cudnn-older-than-build", "known-bad-pair", "glibc-too-old", "extension-mismatch", "wheel-clobbered"),
    *("driver-too-old", "gpu-unsupported", "cpu-build"),
}
_TRIALS = 60  # for one finding
_RELEASES = 4  # of one project, where an index tells that a newer one does not help


def shows_a_cure(finding: Finding, fix: Fix, facts: Facts) -> bool:
    """Whether the simulation can tell if this fix cures this finding."""
    known = {it["package"] for each in facts["environments"] for it in each["extensions"]}
    known |= {it["package"] for each in facts["environments"] for it in each["pins"]}
    known |= {name for each in facts["environments"] for row in each["clobbered"] for name in row["packages"]}

    def is_simulated(step: FixStep) -> bool:
        if isinstance(step, PipInstall):
            return any(it in known or component_in(it) or framework_of(it) for it in map(name_of, step.requirements))
        if isinstance(step, InstallComponents):
            return all(name_of(it) in FAMILIES for it in step.requests)
        return isinstance(step, PipUninstall | LibraryPath)

    return finding.id in _SIMULATED and all(map(is_simulated, fix))


def scope_of(fix: Fix) -> int:
    if any(isinstance(step, InstallComponents) for step in fix) or (fixes.needs_root(fix) and not _has_packages(fix)):
        return HOST
    sets_variables = (isinstance(it, LibraryPath) or (isinstance(it, Shell) and it.sets_variables) for it in fix)
    return JOB if all(sets_variables) else ENVIRONMENT


def _has_packages(fix: Fix) -> bool:
    return any(isinstance(step, PipInstall | PipUninstall) for step in fix)


def frameworks_replaced_by(fix: Fix) -> set[str]:
    projects = [
        name_of(it)
        for step in fix
        if isinstance(step, PipInstall) and step.with_dependencies
        for it in step.requirements
    ]
    in_conda = {it for step in fix if isinstance(step, CondaInstall) for it in step.packages}
    by_conda = {name for name, rule in frameworks().items() if rule.get("conda", {}).get("gpu") in in_conda}
    return by_conda | set(filter(None, map(framework_of, projects)))


@dataclass(frozen=True)
class Trial:
    wanted: Wanted
    outcome: Outcome
    findings: Mapping[str, Finding]  # in that state, by key
    trusted: frozenset[str] = frozenset()  # the keys whose cure the simulation cannot show
    steps: Fix = ()  # the proposals that led here from the last state that was kept

    def has(self, key: str, severity: str) -> bool:
        """Whether that finding is there, and at least so severe."""
        found = self.findings.get(key)
        return bool(found) and key not in self.trusted and _rank(self.findings[key].severity) <= _rank(severity)

    def worse_than(self, before: "Trial") -> list[Finding]:
        problems = (it for it in self.findings.values() if it.severity != INFO and it.key not in self.trusted)
        return [it for it in problems if not before.has(it.key, it.severity)]


def _rank(severity: str) -> int:
    return SEVERITIES.index(severity)


@dataclass
class Choices:
    """What a search ends with."""

    last: Trial
    parts: dict[str, set[Part]] = field(default_factory=dict)  # by key, the parts of the state that cure a finding
    refusals: dict[str, str | None] = field(default_factory=dict)  # by key, why its first proposal was not kept


class Search:
    """Works on the facts of one job, or on those of the whole host. `scopes` are the fixes that it may use."""

    def __init__(self, facts: Facts, judge: Judge, settle: Callable[[Wanted], Outcome], scopes: Sequence[int]) -> None:
        self._facts, self._judge, self._settle, self._scopes = facts, judge, settle, scopes
        self._before = {it.key: it for it in judge(facts)}
        self._seen: list[tuple[Wanted, Outcome, Mapping[str, Finding]]] = [(Wanted(), Outcome(Wanted()), self._before)]
        self._refusals: list[str] = []
        self._visited: list[tuple[Wanted, frozenset[str]]] = []

    def choose(self, findings: Sequence[Finding], start: Wanted) -> Choices:
        """Takes first what replaces or removes a package, since other findings may be about that package."""
        choices = Choices(self._simulated(start))
        for finding in sorted(findings, key=self._turn):
            if finding.key in choices.parts:
                continue
            self._refusals, self._visited = [], []
            now = choices.last
            trial = self._cure(finding, now, replace(now, steps=()), finding)
            if trial is None:
                choices.refusals[finding.key] = next(iter(self._refusals), None)
                continue
            cured = [it for it in findings if now.has(it.key, _lowest(it)) and not trial.has(it.key, _lowest(it))]
            for it in [finding, *cured]:
                choices.parts.setdefault(it.key, parts_of(trial.steps))
            choices.last = trial
        return choices

    def _turn(self, finding: Finding) -> tuple[bool, bool]:
        first = next(iter(finding.candidates), ())
        return not frameworks_replaced_by(first), not any(isinstance(step, PipUninstall) for step in first)

    def _cure(self, goal: Finding, start: Trial, now: Trial, finding: Finding) -> Trial | None:
        """Tries each proposal for `finding`, which is the goal or something that curing the goal has brought up."""
        for proposal, is_trusted in self._proposals(finding, now, is_goal=finding.key == goal.key):
            for trial in self._trials(now, proposal, frozenset([finding.key] * is_trusted)):
                left = trial.worse_than(start) or [
                    it for it in trial.findings.values() if it.key == goal.key and trial.has(it.key, _lowest(goal))
                ]
                if not left:
                    return trial
                if found := self._cure(goal, start, trial, left[0]):
                    return found
                if left[0].key == goal.key and not trial.has(goal.key, self._before.get(goal.key, goal).severity):
                    return trial  # an error has become a warning, and nothing cures that
                what = "nothing would change" if left[0].key == goal.key else left[0].message
                self._refusals.append(f"with {_summary(proposal)}, {what}")
        return None

    def _proposals(self, finding: Finding, now: Trial, *, is_goal: bool) -> Iterator[tuple[Fix, bool]]:
        """From the smallest scope to the largest, each with whether its cure has to be taken on trust."""
        of_the_files = self._before[finding.key].candidates if finding.key in self._before else ()
        of_a_run = [it for it in finding.candidates if it not in of_the_files] if not now.steps else []
        current = now.findings[finding.key].candidates if finding.key in now.findings else of_the_files
        moving = frameworks_replaced_by(tuple(now.wanted.packages.values()))
        for proposal in sorted(dict.fromkeys([*of_a_run, *current]), key=scope_of):
            # To cure one package, no framework that works is replaced.
            if scope_of(proposal) in self._scopes and (is_goal or frameworks_replaced_by(proposal) <= moving):
                yield proposal, proposal not in current or not shows_a_cure(finding, proposal, self._facts)

    def _trials(self, now: Trial, proposal: Fix, trusted: frozenset[str]) -> Iterator[Trial]:
        """If an index was asked, each further trial leaves out the release that the last one took."""
        wanted, trusted = now.wanted.with_fix(proposal), now.trusted | trusted
        lead = next((project_of(step) for step in proposal if isinstance(step, PipInstall)), "")
        for _ in range(_RELEASES):
            if (wanted, trusted) in self._visited or len(self._visited) >= _TRIALS:
                return
            self._visited.append((wanted, trusted))
            try:
                trial = replace(self._simulated(wanted), trusted=trusted, steps=now.steps + proposal)
            except NoFixError as reason:
                self._refusals.append(str(reason))
                return
            yield trial
            step, coming = wanted.packages.get(lead), trial.outcome.coming.get(lead)
            if trial.outcome.untried or not (step and coming) or is_exact(step.requirements[0]):
                return
            joint = "," if set(step.requirements[0]) & set("<>=") else ""
            without = replace(step, requirements=(f"{step.requirements[0]}{joint}!={coming.version}",))
            wanted = wanted.with_fix((without,))

    def _simulated(self, wanted: Wanted) -> Trial:
        state = replace(wanted, actions=())
        seen = next((it for it in self._seen if it[0] == state), None)
        if seen is None:
            outcome = self._settle(state)
            seen = state, outcome, {it.key: it for it in self._judge(simulate(self._facts, outcome))}
            self._seen.append(seen)
        return Trial(wanted, seen[1], seen[2])


def _lowest(finding: Finding) -> str:
    """A problem is cured once it is mere information. Information has to go."""
    return INFO if finding.severity == INFO else SEVERITIES[-2]


def _summary(proposal: Fix) -> str:
    names = [it for step in proposal if not isinstance(step, PipUninstall) for it in names_in(step)]
    return listed(names) if names else "another library path"
