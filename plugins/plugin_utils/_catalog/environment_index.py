"""The package index as one environment of a host sees it."""

import contextlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from ...module_utils._model.environment import UV, EnvironmentFacts
from ...module_utils._model.facts import Facts
from ...module_utils._secrets import HIDDEN
from ...module_utils._system.files import read_text
from .index_pages import Link, link_to
from .index_settings import PYPI
from .offers import Platform
from .pip import on_mirror
from .python_index import IndexSettings, PythonIndex, Target, Wheel, pip_settings, uv_settings
from .python_wheels import is_library_wheel
from .upstream import Upstream


def index_for(environment: EnvironmentFacts, facts: Facts, upstream: Upstream, *, is_local: bool) -> PythonIndex:
    """It asks nothing until it is used. `is_local` means that the environment is the caller's, on this machine."""
    target = Target(environment["python_version"], facts["os"]["architecture"], facts["os"]["glibc"] or "2.17")
    return _WithMirror(target, _settings_for(environment, target, is_local=is_local), upstream)


def _settings_for(environment: EnvironmentFacts, target: Target, *, is_local: bool) -> IndexSettings:
    project = environment["project"]
    if project is None or project["manager"] != UV:
        return pip_settings()
    folder, markers = Path(project["folder"]), target.markers()
    if is_local:
        texts = read_text(f"{folder}/pyproject.toml"), read_text(f"{folder}/uv.toml") or None
        settings = uv_settings(*texts, markers=markers, folder=folder)
    else:
        texts = next(iter(project["manifests"].values())), project["settings"] or None
        settings = _usable_here(uv_settings(*texts, markers=markers), uv_settings())
    if settings.index != PYPI or settings.no_index:
        return settings
    pips = pip_settings()  # which tell how this machine reaches PyPI
    return replace(
        pips,
        extra_indexes=settings.extra_indexes + pips.extra_indexes,
        find_links=settings.find_links + pips.find_links,
        by_project=settings.by_project,
        first_index=settings.first_index,
        last_day=settings.last_day,
    )


def _usable_here(settings: IndexSettings, own: IndexSettings) -> IndexSettings:
    """A host's file must not lead the controller into its own folders, and a URL without its secret leads nowhere."""

    def is_usable(place: str) -> bool:
        is_own = place in (own.index, *own.extra_indexes, *own.find_links)
        return is_own or (place.startswith(("https://", "http://")) and HIDDEN not in place)

    return replace(
        settings,
        index=settings.index if is_usable(settings.index) else own.index,
        extra_indexes=tuple(filter(is_usable, settings.extra_indexes)),
        find_links=tuple(filter(is_usable, settings.find_links)),
        by_project={name: place for name, place in settings.by_project.items() if is_usable(place)},
    )


class _WithMirror(PythonIndex):
    """A mirror's wheels/ replaces the index for NVIDIA's libraries. Those are read from the controller's cache."""

    def __init__(self, target: Target, settings: IndexSettings, upstream: Upstream) -> None:
        super().__init__(target, settings, upstream.cache)
        self._upstream, self._mirrored = upstream, set[str]()

    def links(self, project: str, index: str | None = None) -> list[Link]:
        mirror, project = self._upstream.mirror, canonicalize_name(project)
        if not is_library_wheel(project):
            return super().links(project, index)
        if mirror.wheel_page() is None:
            return super().links(project)
        platform = Platform(self.target.architecture, self.target.glibc)
        links = [link_to(f"{url}#sha256={sha256}") for _, url, sha256 in on_mirror(mirror, project, platform)]
        self._mirrored.update(link.url for link in links)
        return links

    def metadata(self, wheel: Wheel) -> str:
        if wheel.url not in self._mirrored:
            return super().metadata(wheel)
        with self.opened(wheel) as archive:
            names = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
            return archive.read(min(names, key=len, default="METADATA")).decode(errors="replace")

    @contextlib.contextmanager
    def opened(self, wheel: Wheel) -> Iterator[zipfile.ZipFile]:
        if wheel.url in self._mirrored:  # only the mirror's own client has its login and certificates
            wheel = replace(wheel, url=self._upstream.downloads.archive(wheel.url, str(wheel.sha256))[0].as_uri())
        with super().opened(wheel) as archive:
            yield archive
