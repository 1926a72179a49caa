"""The package index that pip is set up for, as the tables see it: every release, whatever its Python."""

from __future__ import annotations

import tempfile
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from plugins.plugin_utils._catalog.python_index import PythonIndex, Target, Wheel, pip_settings
from plugins.plugin_utils._run_cache import RunCache


class TablesError(Exception):
    """The message has the cause and the next step."""


@dataclass(frozen=True)
class Release:
    """One version of a project, with its wheel for x86_64 Linux and the newest Python."""

    project: str
    version: Version
    date: str
    pythons: list[str]
    wheel: Wheel


class Index:
    def __init__(self) -> None:
        self._cache = tempfile.TemporaryDirectory()
        any_target = Target("3.12", "x86_64", "2.28")  # nothing that is called here depends on it
        self._index = PythonIndex(any_target, pip_settings(), RunCache(Path(self._cache.name)), timeout=60)

    def releases(self, project: str) -> list[Release]:
        """Oldest first, without pre-releases and what was withdrawn."""
        wheels = defaultdict(list)

        for link in self._index.links(project, self._index.settings.index):
            is_for_linux = link.name.endswith(("x86_64.whl", "-any.whl")) and "macosx" not in link.name
            if is_for_linux and not link.is_yanked and not link.url.startswith("file:"):
                _, version, _, tags = parse_wheel_filename(link.name)
                pythons = sorted(int(tag.interpreter[3:]) for tag in tags if tag.interpreter.startswith("cp3"))
                if not (version.is_prerelease or version.is_postrelease or version.local):
                    wheels[version].append((pythons, link))
        releases = []
        for version, files in sorted(wheels.items()):
            minors = sorted(minor for pythons, _ in files for minor in pythons)
            link = max(files, key=lambda wheel: wheel[0])[1]
            if link.uploaded is None:
                raise TablesError("pip's index gives no JSON, and so no dates. Name one that does in PIP_INDEX_URL.")
            span = [f"3.{minor}" for minor in minors[:1] + minors[-1:]]
            wheel = Wheel(link.name, link.url, link.sha256, link.size)
            releases.append(Release(project, version, link.uploaded[:10], span, wheel))
        return releases

    def requirements(self, release: Release) -> tuple[str, ...]:
        return self._index.release_of(release.wheel).requires

    def wheel(self, release: Release) -> zipfile.ZipFile:
        return zipfile.ZipFile(self._index.client.open(release.wheel.url, release.wheel.size))
