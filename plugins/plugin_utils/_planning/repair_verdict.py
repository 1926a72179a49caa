"""Whether a repair has helped, from an environment's findings and the runs of its packages, before and after."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model.check import FAILED, PASSED, SKIPPED, CheckEntry
from ...module_utils._model.facts import Facts
from .._diagnosis.failed_runs import RUN_OF, diagnose_after
from .._findings.finding import ERROR, INFO, Finding
from .._fixes.choose import IndexFor
from .._model.evidence import line


@dataclass
class Examined:
    """One environment, at one time."""

    findings: list[Finding] = field(default_factory=list)
    checks: list[CheckEntry] = field(default_factory=list)

    def steps(self, status: str) -> dict[tuple[str, str, bool], CheckEntry]:
        """By package and step. A check's own name has the version, which a repair changes."""
        checks = (it for it in self.checks if it["status"] == status)
        return {(str(it.get("package")), it["name"].split()[0], it["needs_gpu"]): it for it in checks}


def examined(checks: Sequence[CheckEntry], facts: Facts, index_for: IndexFor | None = None) -> Mapping[str, Examined]:
    """By the environments' paths."""
    found: dict[str, Examined] = defaultdict(Examined)
    for finding in diagnose_after(checks, facts, index_for):
        found[finding.subject].findings.append(finding)
    for check in checks:
        found[str(check["subject"])].checks.append(check)
    return found


def harm_done(before: Examined, after: Examined) -> list[str]:
    """Compares by key, since fixing one package's error does not make up for causing it in another."""
    errors = {it.key for it in before.findings if it.severity == ERROR}
    problems = {it.key for it in before.findings if it.severity != INFO}
    # What a run has shown or proven is judged step by step, since a package that gets further may meet another fault.
    read = [it for it in after.findings if RUN_OF not in it.key and not (_was_run(it) and it.key in problems)]
    harm = [it.message for it in read if it.severity == ERROR and it.key not in errors]
    passed, known = before.steps(PASSED), {str(it.get("package")) for it in before.checks}
    return harm + [
        f"{step[0]} {check['version']} in {check['subject']} now fails {check['detail']}"
        for step, check in after.steps(FAILED).items()
        if step in passed or step[0] not in known
    ]


def packages_lost(path: str, removed: Collection[str], before: Facts, after: Facts) -> list[str]:
    """A manager's sync may take away more than it was asked to, and a package that is gone fails no check."""
    left = {name for it in after["environments"] if it["path"] == path for name in it["installed"]}
    had = (
        it
        for environment in before["environments"]
        if environment["path"] == path
        for it in environment["gpu_packages"]
    )
    lost = (it for it in had if not it["is_brought"] and it["package"] not in {*removed, *left})
    return [f"{it['package']} {it['version']} in {path} is gone" for it in lost]


def not_run_again(before: Examined, after: Examined) -> list[str]:
    """The steps that ran before the repair and not after it, as when another job has taken the GPU meanwhile."""
    ran, ran_again = ({*it.steps(PASSED), *it.steps(FAILED)} for it in (before, after))
    missed = {step[:2] for step in ran - ran_again}  # a skipped step may not tell whether it needs a GPU
    return [
        f"{it['name']} was not run: {it['detail']}" for step, it in after.steps(SKIPPED).items() if step[:2] in missed
    ]


def uncured(cures: Sequence[Finding], before: Examined, after: Examined) -> list[str]:
    """What is still wrong, if none of the `cures` is cured. Where a package failed, only its getting further counts."""
    left = {it.key: it for it in after.findings if it.severity != INFO}
    failed, passed, fails = before.steps(FAILED), after.steps(PASSED), after.steps(FAILED)
    still = []
    for finding in cures:
        its = [step for step, check in failed.items() if any(check["detail"] in it for it in finding.evidence)]
        stuck = [fails[step] for step in its if step in fails]
        if any(step in passed for step in its) or not (stuck or finding.key in left):
            return []
        still += [f"{it.get('package')} {it['version']} in {it['subject']} still fails {it['detail']}" for it in stuck]
        still += [] if stuck else [left[finding.key].message]
    return list(dict.fromkeys(still))


def _was_run(finding: Finding) -> bool:
    return any(it.startswith(line("run", "")) for it in finding.evidence)
