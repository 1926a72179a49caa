"""The package index as one environment of a host sees it."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from ...module_utils._errors import GpuFleetError
from ...module_utils._model.environment import UV, EnvironmentFacts, Project
from ...module_utils._model.facts import Facts
from ...module_utils._secrets import HIDDEN
from ...module_utils._system.files import read_text
from .index_pages import Link, link_to
from .index_settings import PYPI, parse_toml
from .offers import Platform
from .pip import on_mirror
from .python_index import IndexSettings, PythonIndex, Target, Wheel, pip_settings, uv_settings
from .python_wheels import is_library_wheel
from .upstream import Upstream

_ANY = "*"  # stands for every package


class OwnIndexError(GpuFleetError):
    """Its text is a clause that can follow "since"."""


def index_for(environment: EnvironmentFacts, facts: Facts, upstream: Upstream, *, is_local: bool) -> PythonIndex:
    """It asks nothing until it is used. `is_local` means that the environment is the caller's, on this machine."""
    target = Target(environment["python_version"], facts["os"]["architecture"], facts["os"]["glibc"] or "2.17")
    project = environment["project"]
    if project and project["manager"] == UV:
        return _EnvironmentIndex(target, *_of_uv(project, target, is_local=is_local), upstream)
    manifests = [parse_toml(text, path) for path, text in project["manifests"].items()] if project else []
    return _EnvironmentIndex(target, pip_settings(), set(_with_own_index(manifests)), upstream)


def _with_own_index(tables: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """The packages that a Poetry or pixi project takes from its own indexes. Only that tool has the logins for them."""
    for table in tables:
        if table.keys() & {"index-url", "extra-index-urls"}:
            yield _ANY
        for key, inner in table.items():
            rows = [it for it in (inner if isinstance(inner, list) else [inner]) if isinstance(it, dict)]
            if key == "source" and any("url" in it and it.get("priority") != "explicit" for it in rows):
                yield _ANY
            elif any(isinstance(it.get("source", it.get("index")), str) for it in rows):
                yield canonicalize_name(key)
            yield from _with_own_index(rows)


def _of_uv(project: Project, target: Target, *, is_local: bool) -> tuple[IndexSettings, set[str]]:
    """The settings, and the packages that may come from an index that cannot be asked from here."""
    elsewhere = set[str]()
    folder, markers = Path(project["folder"]), target.markers()
    if is_local:
        texts = read_text(f"{folder}/pyproject.toml"), read_text(f"{folder}/uv.toml") or None
        settings = uv_settings(*texts, markers=markers, folder=folder)
    else:
        texts = next(iter(project["manifests"].values())), project["settings"] or None
        settings, elsewhere = _usable_here(uv_settings(*texts, markers=markers), uv_settings())
    if settings.index != PYPI or settings.no_index:
        return settings, elsewhere
    pips = pip_settings()  # which tell how this machine reaches PyPI
    settings = replace(
        pips,
        extra_indexes=settings.extra_indexes + pips.extra_indexes,
        find_links=settings.find_links + pips.find_links,
        by_project=settings.by_project,
        first_index=settings.first_index,
        last_day=settings.last_day,
    )
    return settings, elsewhere


def _usable_here(settings: IndexSettings, own: IndexSettings) -> tuple[IndexSettings, set[str]]:
    """A host's file must not lead the controller into its own folders, and a URL without its secret leads nowhere."""

    def is_usable(place: str) -> bool:
        is_own = place in (own.index, *own.extra_indexes, *own.find_links)
        return is_own or (place.startswith(("https://", "http://")) and HIDDEN not in place)

    places = [*settings.by_project.items(), *((_ANY, it) for it in (settings.index, *settings.extra_indexes))]
    usable = replace(
        settings,
        index=settings.index if is_usable(settings.index) else own.index,
        extra_indexes=tuple(filter(is_usable, settings.extra_indexes)),
        find_links=tuple(filter(is_usable, settings.find_links)),
        by_project={name: place for name, place in settings.by_project.items() if is_usable(place)},
    )
    return usable, {name for name, place in places if not is_usable(place)}


class _EnvironmentIndex(PythonIndex):
    """A mirror's wheels/ replaces the index for NVIDIA's libraries. Those are read from the controller's cache.

    The packages that come from `elsewhere` are not looked up, since the public index may have a stranger's.
    """

    def __init__(self, target: Target, settings: IndexSettings, elsewhere: set[str], upstream: Upstream) -> None:
        super().__init__(target, settings, upstream.cache)
        self._elsewhere, self._upstream, self._mirrored = elsewhere, upstream, set[str]()

    def links(self, project: str, index: str | None = None) -> list[Link]:
        mirror, project = self._upstream.mirror, canonicalize_name(project)
        if not is_library_wheel(project):
            if not index and self._elsewhere & {project, _ANY}:
                raise OwnIndexError(f"only the project's own tool can ask its index for {project}")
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
