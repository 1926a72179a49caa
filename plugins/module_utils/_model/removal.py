"""What one part of an uninstall did, or in check mode would do."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Removal:
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what stays, and why

    def add(self, other: Removal) -> None:
        self.changes += other.changes
        self.notes += other.notes
