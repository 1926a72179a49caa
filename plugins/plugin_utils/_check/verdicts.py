"""What the diagnosis says of one thing on one kind of host."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model.facts import Facts
from .._findings.finding import ERROR, INFO, SEVERITIES, Finding
from .._findings.fixes import PipInstall

NOT_INSTALLABLE = "not-installable"


@dataclass(frozen=True)
class Problem:
    """A finding without its fix, which would be for an environment that does not exist yet."""

    id: str
    severity: str
    message: str
    evidence: tuple[str, ...] = ()
    framework: str | None = field(default=None, compare=False)
    wheels: tuple[str, ...] = field(default=(), compare=False)  # the requirements that its fix would install

    @classmethod
    def of(cls, finding: Finding) -> Problem:
        framework = finding.consumer and finding.consumer.framework
        wheels = [text for it in finding.fix if isinstance(it, PipInstall) and not it.index for text in it.requirements]
        name = framework["name"] if framework else None
        evidence = tuple(text for text in finding.evidence if not re.search(r"\s(the|its|no) fix\b", text))
        return cls(finding.id, finding.severity, finding.message, evidence, name, tuple(wheels))


@dataclass(frozen=True)
class HostKind:
    """Hosts that are alike in all that a check looks at."""

    hosts: list[str]
    facts: Facts  # only those that they share
    problems: Sequence[Problem] = ()  # their own, which would stop any GPU job


@dataclass(frozen=True)
class Verdict:
    kind: HostKind
    found: Sequence[Problem]  # in what was checked
    packages: Mapping[str, str] = field(default_factory=dict)  # the versions of its GPU packages
    not_judged: Mapping[str, str] = field(default_factory=dict)  # by package, the reason

    @property
    def problems(self) -> list[Problem]:
        """The worst first."""
        ids = {problem.id for problem in self.found}
        problems = [*(it for it in self.kind.problems if it.id not in ids), *self.found]
        shown = dict.fromkeys(problem for problem in problems if problem.severity != INFO)
        return sorted(shown, key=lambda problem: SEVERITIES.index(problem.severity))

    @property
    def errors(self) -> list[Problem]:
        """Those that other versions might end."""
        return [problem for problem in self.found if problem.severity == ERROR]

    @property
    def builds_for_the_gpu(self) -> tuple[str, ...]:
        """The requirements that would replace its frameworks for the CPU."""
        return tuple(text for problem in self.problems if problem.id == "cpu-build" for text in problem.wheels)

    @property
    def fits(self) -> bool:
        return not any(problem.severity == ERROR for problem in self.problems)
