"""A finding says what was found, shows why, and gives the smallest fix for it. Rules make findings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from ...module_utils._model.check import CheckEntry
from ...module_utils._model.environment import FrameworkFacts
from ...module_utils._model.facts import Facts
from ...module_utils._model.machine import ConfigLine
from .._model.consumers import Consumer
from .commands import PlaybookTarget, command_for
from .fixes import Fix, fix_as_data, into_store, shell

ERROR, WARNING, INFO = "error", "warning", "info"
SEVERITIES = (ERROR, WARNING, INFO)
# These are about the host, and yet concern every job that uses a GPU.
OF_EVERY_GPU_JOB = (
    "driver-not-working",
    "driver-mismatch",
    "stub-driver",
    "compat-misused",
    "fabric-not-ready",
    "gpu-unhealthy",
)


class _InTheReport(TypedDict, total=False):
    since: str  # the time of the run that first saw it on this host
    last_seen: str  # this and the next two are there only if the run could not have seen it
    check: CheckEntry  # the failed check that it comes from
    store: str  # the prefix of the store that it is about


class FindingEntry(_InTheReport):
    """A finding in gpu_result and in the report."""

    id: str
    key: str
    severity: str
    subject: str
    message: str
    evidence: list[str]
    fix: str | None  # the command
    fix_steps: list[dict[str, Any]]


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    subject: str
    message: str
    evidence: list[str]
    fix: Fix = ()
    about: str = ""  # distinguishes findings with the same id and subject, such as a soname. Never a version
    consumer: Consumer | None = field(default=None, compare=False, repr=False)  # whose finding it is
    # A rule that knows several ways gives these in place of a fix, the best first. _fixes/choose.py tries them.
    proposals: Sequence[Fix] = field(default=(), compare=False, repr=False)

    @property
    def candidates(self) -> list[Fix]:
        return list(filter(None, self.proposals or [self.fix]))

    @property
    def key(self) -> str:
        """The same from run to run, for as long as the fault lasts."""
        return " ".join(filter(None, (self.id, self.consumer.key if self.consumer else self.subject, self.about)))

    def is_of(self, framework: FrameworkFacts | None) -> bool:
        """Whether the finding is about this framework."""
        its = self.consumer and self.consumer.framework
        return bool(its and framework and its["name"] == framework["name"])

    def entry(self, target: PlaybookTarget) -> FindingEntry:
        # The facts of an empty store do not show that it is not system-wide, so take that from the target.
        fix = self.fix if target.system_wide else into_store(self.fix, target.prefix, system_wide=False)
        return {
            "id": self.id,
            "key": self.key,
            "severity": self.severity,
            "subject": self.subject,
            "message": self.message,
            "evidence": self.evidence,
            "fix": command_for(fix, target),
            "fix_steps": fix_as_data(fix),
        }


class Cause(NamedTuple):
    name: str  # for the finding's key
    text: str  # a clause that can follow a colon
    evidence: Sequence[str] = ()
    fix: Fix = ()
    severity: str = ERROR


def place_of(line: ConfigLine) -> str:
    return f"{line['file']}:{line['line']}"


def comment_out(file: str, first: int, last: int | None = None) -> Fix:
    lines = f"{first},{last}" if last else first
    return shell("sudo", "sed", "--in-place=.bak", f"{lines}s/^/# /", file)


class Rules(NamedTuple):
    of_the_host: Sequence[Callable[[Facts], Iterable[Finding]]] = ()
    of_a_consumer: Sequence[Callable[[Consumer, Facts], Iterable[Finding]]] = ()
