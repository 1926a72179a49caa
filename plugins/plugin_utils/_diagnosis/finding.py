"""A finding says what was found, shows why, and gives the smallest fix for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypedDict

from .commands import PlaybookTarget, command_for
from .fixes import Fix, fix_as_data, into_store

ERROR, WARNING, INFO = "error", "warning", "info"
SEVERITIES = (ERROR, WARNING, INFO)


class FindingEntry(TypedDict):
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
    about: str = ""  # what tells it from others of its id and subject, such as a soname. Never a version
    consumer: str | None = None  # the key of the one whose finding it is

    @property
    def key(self) -> str:
        """The same from run to run, for as long as the fault lasts."""
        return " ".join(filter(None, (self.id, self.consumer or self.subject, self.about)))

    def entry(self, target: PlaybookTarget) -> FindingEntry:
        # The facts of a store that is still empty cannot tell that the run keeps it apart from the system.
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
