"""What a fix asks of a project, whichever tool manages it."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dependency:
    name: str
    specifier: str
    extras: tuple[str, ...] = ()
    index: str | None = None
    upgrade: bool = False
    overrides: bool = False  # another package pins it to something else
    is_brought: bool = False  # another package requires it

    def spelt(self, declared_extras: Sequence[str]) -> str:
        extras = ",".join(dict.fromkeys([*declared_extras, *self.extras]))
        return self.name + (f"[{extras}]" if extras else "") + self.specifier


@dataclass
class ProjectChange:
    wanted: list[Dependency] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    banned: list[str] = field(default_factory=list)  # those of the dropped packages that another one still requires
    conda_wanted: list[str] = field(default_factory=list)
    conda_dropped: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)


class NotEditableError(Exception):
    def __init__(self, path: str, entry: str) -> None:
        super().__init__(f"{path} has {entry} in a form that gpufleet cannot edit")
