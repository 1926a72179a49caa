"""What the user's package indexes offer to one Python on one platform. No big wheel is ever downloaded."""

from __future__ import annotations

import contextlib
import email.parser
import functools
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from .._run_cache import Board, RunCache
from .index_client import IndexClient, IndexUnreachable, as_url, local_path
from .index_pages import ACCEPT, Link, link_to, links_on
from .index_settings import IndexSettings, pip_settings, uv_settings
from .offers import Platform
from .pip import platform_tags

__all__ = ["IndexSettings", "IndexUnreachable", "PythonIndex", "Release", "Target", "Wheel"]
__all__ += ["pip_settings", "uv_settings"]

OTHER_SYSTEMS = re.compile(r"-(win(32|_a)|macosx_|musllinux_|ios_|android_)[^-]*\.whl$")
_LATE_PATCH = 99  # stands for the patch release of a Python that is known only as 3.11


@dataclass(frozen=True)
class Target:
    python: str  # such as 3.11, or 3.13t for a free-threaded one
    architecture: str
    glibc: str

    @property
    def full_python(self) -> str:
        return _versions.dotted((*_versions.parse(self.python), _LATE_PATCH)[:3])

    def markers(self) -> dict[str, str]:
        return {
            "implementation_name": "cpython",
            "implementation_version": self.full_python,
            "os_name": "posix",
            "platform_machine": self.architecture,
            "platform_python_implementation": "CPython",
            "platform_release": "0",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": self.full_python,
            "python_version": self.full_python.rpartition(".")[0],
            "sys_platform": "linux",
        }

    def has_python(self, requires_python: str) -> bool:
        try:
            return SpecifierSet(requires_python).contains(self.full_python)
        except InvalidSpecifier:
            return True  # pip ignores it too

    def may_take(self, wheel: str) -> bool:
        """A quick test of a wheel's name, which spares parsing nine in ten."""
        abi, platforms = wheel.rsplit("-", 2)[-2:]
        is_of_python = not abi.startswith("cp") or f"cp3{_versions.parse(self.python)[1]}" in abi
        return is_of_python and (self.architecture in platforms or "any." in platforms)

    @functools.cached_property
    def tag_ranks(self) -> dict[tags.Tag, int]:
        """The tags of the wheels that it can install. The lowest rank is the best fit."""
        version = _versions.parse(self.python)[:2]
        name = "cp{}{}".format(*version)
        abi = name + ("t" if self.python.endswith("t") else "m" if version < (3, 8) else "")
        # Frameworks' own indexes have wheels with the plain linux tag.
        platforms = [*platform_tags(Platform(self.architecture, self.glibc)), f"linux_{self.architecture}"]
        taken = [*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, name, platforms)]
        return {tag: rank for rank, tag in enumerate(dict.fromkeys(taken))}


@dataclass(frozen=True)
class Wheel:
    name: str
    url: str
    sha256: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class Release:
    project: str
    version: str
    requires: tuple[str, ...] = ()  # the lines of Requires-Dist
    wheel: Wheel | None = None
    requires_python: str = ""


class Published(NamedTuple):
    """A version that the target can install. Without a wheel, it would have to be built from its source."""

    version: str
    wheel: Wheel | None
    is_yanked: bool


class PythonIndex:
    """Threads may share it. `index`, where a method takes one, replaces the settings' indexes as --index-url does."""

    def __init__(self, target: Target, settings: IndexSettings, cache: RunCache, timeout: float = 15) -> None:
        self.target, self.settings, self._cache = target, settings, cache
        self.client = IndexClient(settings, Board.of(cache, "unreachable indexes"), timeout)
        self._published: dict[tuple[str, str | None], list[Published]] = {}
        self._pages: dict[str, list[Link]] = {}
        self._metadata: dict[str, str] = {}
        self._archives: dict[str, zipfile.ZipFile] = {}

    def versions(self, project: str, index: str | None = None) -> list[str]:
        """Those with a wheel for the target, newest first. Pre-releases and yanked ones are left out."""
        usable = (it.version for it in self.published(project, index) if it.wheel and not it.is_yanked)
        return [version for version in usable if not Version(version).is_prerelease]

    def published(self, project: str, index: str | None = None) -> list[Published]:
        """Newest first."""
        key = (canonicalize_name(project), index)
        if key not in self._published:
            last_day = self.settings.last_day
            links = (it for it in self.links(*key) if not (last_day and it.uploaded and it.uploaded[:10] > last_day))
            self._published[key] = best_files(key[0], links, self.target)
        return self._published[key]

    def links(self, project: str, index: str | None = None) -> list[Link]:
        """The project's files for any Python on Linux. It is empty only if the indexes lack the project."""
        settings, project = self.settings, canonicalize_name(project)
        own = index or settings.by_project.get(project)
        indexes = [own] if own else [] if settings.no_index else [*settings.extra_indexes, settings.index]
        start = project.replace("-", "_")
        found = [
            link
            for place in settings.find_links
            for link in self._links_at(as_url(place))
            if re.sub("[-.]", "_", link.name.lower()).startswith(start)
        ]
        for place in indexes:
            listed = self._links_at(f"{as_url(place).rstrip('/')}/{project}/")
            found += listed
            if listed and settings.first_index:
                break
        return found

    def _links_at(self, url: str) -> list[Link]:
        def fetch() -> list[Link] | str:
            try:
                page = self.client.page(url, ACCEPT)
            except IndexUnreachable as error:
                return str(error)  # the cache would not keep the error's type
            links = links_on(page) if page else []
            return [link for link in links if not OTHER_SYSTEMS.search(link.name)] or links[:1]

        if url not in self._pages:
            answer = self._cache.once(f"index page {url}", fetch)
            if isinstance(answer, str):
                raise IndexUnreachable(answer)
            self._pages[url] = [Link(*row) for row in answer]
        return self._pages[url]

    def release(self, project: str, version: str, index: str | None = None) -> Release:
        """As with pip, 2.5.1 also stands for 2.5.1+cu124. A release that has only its source tells no requirements."""
        published, wanted = self.published(project, index), SpecifierSet(f"=={version}", prereleases=True)
        matches = [it for it in published if it.version == version] or [it for it in published if it.version in wanted]
        if not matches:
            target = self.target
            raise GpuFleetError(
                f"The package index has no {project} {version} for Python {target.python}, {target.architecture} and "
                f"glibc {target.glibc}. Check the version, and the index in pip's or uv's settings."
            )
        wheel = matches[0].wheel
        return self.release_of(wheel) if wheel else Release(canonicalize_name(project), matches[0].version)

    def release_at(self, url: str) -> Release:
        """Of the wheel at a URL or a path."""
        link = link_to(as_url(url))
        return self.release_of(Wheel(link.name, link.url, link.sha256))

    def release_of(self, wheel: Wheel) -> Release:
        try:
            project, version, _, _ = parse_wheel_filename(wheel.name)
        except ValueError as error:
            raise GpuFleetError(
                f"{wheel.name} is not the name of a wheel. Give it the name it was built with."
            ) from error
        headers = email.parser.HeaderParser().parsestr(self.metadata(wheel))
        requires = tuple(" ".join(line.split()) for line in headers.get_all("Requires-Dist", []))
        return Release(project, str(version), requires, wheel, headers.get("Requires-Python", ""))

    def metadata(self, wheel: Wheel) -> str:
        """The headers of the wheel's METADATA."""

        def fetch() -> dict[str, str]:
            try:
                return {"text": re.split(r"\r?\n\r?\n", self._fetch_metadata(wheel).decode(errors="replace"))[0] + "\n"}
            except IndexUnreachable as error:
                return {"unreachable": str(error)}

        if wheel.url not in self._metadata:
            answer = self._cache.once(f"wheel metadata {wheel.url}", fetch)
            if "unreachable" in answer:
                raise IndexUnreachable(answer["unreachable"])
            self._metadata[wheel.url] = answer["text"]
        return self._metadata[wheel.url]

    def _fetch_metadata(self, wheel: Wheel) -> bytes:
        # Caching proxies serve the file of PEP 658 without saying so, and it is far smaller than a wheel's directory.
        if local_path(wheel.url) is None:
            path, mark, query = wheel.url.partition("?")
            page = self.client.page_if_served(f"{path}.metadata{mark}{query}")
            if page and page.body.startswith(b"Metadata-Version:"):
                return page.body
        with self.opened(wheel) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            return archive.read(names[0] if names else "METADATA")

    def files(self, release: Release) -> list[str]:
        with self.opened(_wheel_of(release)) as archive:
            return [name for name in archive.namelist() if not name.endswith("/")]

    def read(self, release: Release, name: str) -> bytes:
        with self.opened(_wheel_of(release)) as archive:
            return archive.read(name)

    @contextlib.contextmanager
    def opened(self, wheel: Wheel) -> Iterator[zipfile.ZipFile]:
        """Only what is read is fetched. A damaged wheel, or a file that it lacks, raises GpuFleetError."""
        try:
            if wheel.url not in self._archives:
                self._archives[wheel.url] = zipfile.ZipFile(self.client.open(wheel.url, wheel.size))
            yield self._archives[wheel.url]
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError, RuntimeError) as error:
            raise GpuFleetError(f"The wheel {wheel.url} cannot be read: {error}. Check that file.") from error


def _wheel_of(release: Release) -> Wheel:
    if release.wheel is None:
        raise GpuFleetError(f"{release.project} {release.version} has no wheel whose files could be read.")
    return release.wheel


def best_files(project: str, links: Iterable[Link], target: Target) -> list[Published]:
    """For each version of the project, newest first, the file that pip would take."""
    best: dict[Version, tuple[tuple[object, ...], Link]] = {}
    has_python = functools.cache(target.has_python)
    for link in links:
        fit = _fit(project, link.name, target)
        if fit and has_python(link.requires_python):
            version, merit = fit[0], (not link.is_yanked, *fit[1:])
            if version not in best or merit > best[version][0]:
                best[version] = merit, link
    return [
        Published(
            str(version), Wheel(it.name, it.url, it.sha256, it.size) if it.name.endswith(".whl") else None, it.is_yanked
        )
        for version, (_, it) in sorted(best.items(), reverse=True)
    ]


def _fit(project: str, name: str, target: Target) -> tuple[Version, int, object] | None:
    """The file's version, how well it fits, and its build number. None if the target cannot install it."""
    try:
        if not name.endswith(".whl"):
            its_project, version = parse_sdist_filename(name)
            return (version, -len(target.tag_ranks), ()) if its_project == project else None
        if not target.may_take(name):
            return None
        its_project, version, build, its_tags = parse_wheel_filename(name)
    except ValueError:
        return None
    ranks = [target.tag_ranks[tag] for tag in its_tags if tag in target.tag_ranks]
    return (version, -min(ranks), build) if ranks and its_project == project else None
