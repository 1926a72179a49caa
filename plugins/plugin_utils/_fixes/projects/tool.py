"""What uv, Poetry and pixi have in common: commands change a project's file and its lock, and then its environment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from ....module_utils._model.environment import EnvironmentFacts, Project
from ....module_utils._model.facts import Facts
from ....module_utils._nvidia.names import is_nvidia_wheel
from ..._findings.fixes import FixStep, PipInstall, ProjectCommand
from ..requirements import applies, name_of
from .change import Dependency, ProjectChange
from .manifests import Declared, Manifest

ON_LINUX = "sys_platform == 'linux'"


class Tool:
    title: str
    sync: str
    can_override = True  # another package's pin
    can_ban = False  # a package that another one requires

    def __init__(self, environment: EnvironmentFacts, project: Project, facts: Facts) -> None:
        self.prefix, self.project, self.environment, self.facts = environment["path"], project, environment, facts
        self.manifests = [Manifest(*it) for it in project["manifests"].items()]
        self.root = self.manifests[0]

    def commands(self, change: ProjectChange) -> Iterator[ProjectCommand]:
        """Nothing if the project's files need no change."""
        raise NotImplementedError

    def cannot_express(self, wanted: Dependency) -> str | None:
        """Why the project's files must be changed by hand for this package."""
        return None

    def outside_the_lock(self, step: PipInstall) -> Iterator[FixStep]:
        """For a step that leaves the lock as it is, as when it installs the same release again."""
        rest = []
        for text in step.requirements:
            if own := not step.index and self.from_its_source(replace(step, requirements=(text,)), name_of(text)):
                yield own
            else:
                rest.append(text)
        if rest:
            yield self.from_any_index(replace(step, requirements=tuple(rest)))

    def from_its_source(self, step: PipInstall, name: str) -> FixStep | None:
        """For a package with a source of its own. Under that name the public index may have a stranger's."""
        raise NotImplementedError

    def from_any_index(self, step: PipInstall) -> FixStep:
        return step

    def is_for_here(self, place: Declared) -> bool:
        """What a project requires on other platforms, or for other Pythons, stays as it is."""
        return applies(place.marker, self.environment, self.facts, place.part)

    def edit(self, words: tuple[str, ...]) -> ProjectCommand:
        return ProjectCommand(self.prefix, words)


def marker_for(name: str) -> str:
    """Without it, the project could no longer be installed on a Mac."""
    return ON_LINUX if is_nvidia_wheel(name) else ""


def marked(requirement: str, marker: str) -> str:
    return requirement + (marker and f"; {marker}")


def is_for_one_build(url: object) -> bool:
    """A fix that names no index leaves such a one. Any other index of a package is kept."""
    return "download.pytorch.org" in str(url)


def index_name(url: str) -> str:
    """Such as pytorch-cu126."""
    parts = urlsplit(url)
    server = (parts.hostname or "local").removeprefix("download.").partition(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", f"{server}-{parts.path.strip('/').rpartition('/')[2]}".lower()).strip("-")


def name_among(indexes: Any, url: str) -> str | None:
    rows = [it for it in indexes if isinstance(it, dict)] if isinstance(indexes, list) else []
    return next((it.get("name") for it in rows if str(it.get("url")).rstrip("/") == url.rstrip("/")), None)


def as_options(name: str, values: Sequence[str]) -> list[str]:
    return [word for value in values if value for word in (name, value)]
