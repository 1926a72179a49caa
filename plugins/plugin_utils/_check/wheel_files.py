"""Lays out what the discovery would read of a set of wheels: their small files, and stand-ins for the rest."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase, translate
from typing import Any

from ...module_utils import _versions
from ...module_utils._discovery.distributions import Site, canonical
from ...module_utils._discovery.frameworks import find_frameworks
from ...module_utils._discovery.native_code import Root
from ...module_utils._loader.elf import Elf, ElfError
from ...module_utils._loader.late import is_in_span
from ...module_utils._nvidia.families import FAMILIES
from ...module_utils._nvidia.names import cuda_major_of, framework_of_library, is_cuda_library, is_nvidia_wheel
from .._catalog.index_client import CONNECTIONS
from .._catalog.python_index import PythonIndex, Release, Wheel
from .._knowledge.tables import framework_rules, table
from .nvidia_files import nvidia_library, sonames_of
from .stand_ins import Layer, StandIn

ENVIRONMENT = "/venv"
# In bytes as the wheel stores them: the most for one file, and for all the libraries of one wheel.
_SMALL_FILE, _PER_WHEEL = 3 << 20, 10 << 20
_LARGEST_UNPACKED = 64 << 20
_LIBRARY = re.compile(r"\.so(\.[0-9.]+)?$")
_FOR_GPUS = re.compile(r"(?i)cuda|nvidia|(?<![a-z])(gpu|cu1[0-9])(?![a-z])")
_READ_OF_ANY_PACKAGE = re.compile(
    r"\w+/(version/)?(__init__|version)\.py|triton/(backends/nvidia/driver|common/build)\.py"
)
_TOOLS_AND_HEADERS = re.compile(r"nvidia/[^/]+/(bin/[^/]+|include/[^/]+|nvvm/.*)")


@dataclass
class Contents:
    """What was learnt of one wheel. Paths are below site-packages."""

    members: dict[str, zipfile.ZipInfo] = field(default_factory=dict)
    fetched: dict[str, bytes] = field(default_factory=dict)
    is_unread: bool = False  # it has native code of its own, which may be for GPUs, and too much of it to fetch

    @property
    def libraries(self) -> list[str]:
        return [path for path in self.members if _LIBRARY.search(path)]


def site_of(python: str) -> str:
    return f"{ENVIRONMENT}/lib/python{python}/site-packages"


def framework_of(project: str) -> str | None:
    rules = framework_rules()["frameworks"]
    return next((name for name, rule in rules.items() if re.fullmatch("|".join(rule["distributions"]), project)), None)


def required_names(release: Release, *, with_extras: bool = False) -> list[str]:
    lines = (line for line in release.requires if with_extras or "extra" not in line.partition(";")[2])
    return [canonical(re.split(r"[^\w.-]", line)[0]) for line in lines]


def is_for_gpus(release: Release) -> bool:
    """By its name and its requirements alone."""
    known = "|".join([*framework_rules()["workloads"], *table("extensions")])
    names = [release.project, *required_names(release)]
    is_known = re.fullmatch(known, release.project) or _FOR_GPUS.search(release.project)
    return bool(is_known) or any(framework_of(name) or is_nvidia_wheel(name) for name in names)


class Wheels:
    """Fetches each wheel's parts once, however many sets and hosts it is checked for."""

    def __init__(self) -> None:
        self._contents: dict[str, Contents] = {}

    def lay_out(self, layer: Layer, releases: Mapping[str, Release], index: PythonIndex) -> Environment:
        wheels = {name: release.wheel for name, release in releases.items() if release.wheel}
        parts = {name for it in releases.values() if framework_of(it.project) for name in required_names(it)}

        def fetch(name: str) -> Contents:
            url = wheels[name].url
            if url not in self._contents:
                self._contents[url] = _fetch(releases[name], wheels[name], index, is_a_part=name in parts)
            return self._contents[url]

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            contents = dict(zip(wheels, pool.map(fetch, wheels), strict=True))
        environment = Environment(layer, index.target.python)
        environment.fill({name: (releases[name], contents[name], index.metadata(wheels[name])) for name in wheels})
        return environment


def _fetch(release: Release, wheel: Wheel, index: PythonIndex, *, is_a_part: bool) -> Contents:
    """`is_a_part` is true of what a framework requires, which the discovery judges only through that framework."""
    contents, project = Contents(), release.project
    if wheel.name.endswith("-any.whl") and not is_for_gpus(release):
        return contents
    with index.opened(wheel) as archive:
        members = {re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", it.filename): it for it in archive.infolist()}
        members = {
            path: it for path, it in members.items() if not (it.is_dir() or path.startswith("/") or ".." in path)
        }
        contents.members = members
        own = [path for path in contents.libraries if ".libs/" not in path]
        if not (is_for_gpus(release) or any(map(_FOR_GPUS.search, own))):
            return Contents()
        wanted = [] if is_nvidia_wheel(project) else _named_by_rules(members)
        if not (framework_of(project) or is_nvidia_wheel(project) or project.endswith("-pjrt")):
            wanted += filter(_READ_OF_ANY_PACKAGE.fullmatch, members)
            # Whether one library matters depends on which others load, so all are read or none.
            is_small = (
                all(_is_small(members[it]) for it in own) and sum(members[it].compress_size for it in own) <= _PER_WHEEL
            )
            wanted += own if is_small and not is_a_part else []
            contents.is_unread = not (is_small or is_a_part)
        contents.fetched = {
            path: archive.read(members[path]) for path in dict.fromkeys(wanted) if _is_small(members[path])
        }
    return contents


def _is_small(member: zipfile.ZipInfo) -> bool:
    return member.compress_size <= _SMALL_FILE and member.file_size <= _LARGEST_UNPACKED


def _named_by_rules(members: Mapping[str, zipfile.ZipInfo]) -> list[str]:
    patterns = set(_paths_in([framework_rules()["frameworks"], table("large_libraries")["frameworks"]]))
    is_named = re.compile("|".join(map(translate, sorted(patterns)))).match
    return [path for path in members if is_named(path) and ".dist-info/" not in path]


def _paths_in(value: Any) -> Iterator[str]:
    """The patterns of all the files that clues and loading steps name."""
    if isinstance(value, dict):
        yield from (value[key] for key in ("path", "load", "file", "like") if key in value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _paths_in(item)


class Environment:
    """A venv at ENVIRONMENT in the layer."""

    def __init__(self, layer: Layer, python: str) -> None:
        self.layer, self.python, self._site = layer, python, site_of(python)
        self.not_judged: dict[str, str] = {}
        self.assumed: set[str] = set()  # the system's libraries that its files link
        layer.write(f"{ENVIRONMENT}/pyvenv.cfg", "home = /usr/bin\n")
        layer.link(f"{ENVIRONMENT}/bin/python", f"/usr/bin/python{python}")
        layer.write(f"{self._site}/README.txt")

    def fill(self, wheels: Mapping[str, tuple[Release, Contents, str]]) -> None:
        """First come the real files, since the stand-ins depend on what those say of each build."""
        for release, contents, metadata in wheels.values():
            self._write_real_files(release, contents, metadata)
        site = Site(str(self.layer.folder) + self._site)
        builds = {it.distribution.name: it.built_with for it in find_frameworks([site], framework_rules())}
        written: dict[str, int] = {}
        for release, contents, _ in wheels.values():
            build = builds.get(release.project, {"cuda": None, "cudnn": None})
            self._write_libraries(release, contents, self._build_of(release, build["cuda"], build["cudnn"]), written)
            if contents.is_unread:
                self.not_judged[release.project] = "its native code is too large to fetch"
        own = set(map(os.path.basename, written))
        self.assumed = {it for it in self.assumed - own if not (is_cuda_library(it) or framework_of_library(it))}

    def _info_folder(self, release: Release) -> str:
        return f"{self._site}/{release.project.replace('-', '_')}-{release.version}.dist-info"

    def _write_real_files(self, release: Release, contents: Contents, metadata: str) -> None:
        self.layer.write(f"{self._info_folder(release)}/METADATA", metadata)
        self.layer.write(f"{self._info_folder(release)}/INSTALLER", "pip\n")
        for path in filter(_TOOLS_AND_HEADERS.fullmatch, contents.members):
            self.layer.write(f"{self._site}/{path}")
        for path, data in contents.fetched.items():
            self.layer.write(f"{self._site}/{path}", data)

    def _build_of(self, release: Release, cuda: str | None, cudnn: str | None) -> tuple[str | None, str | None]:
        """Fills in from builds.yml what only a large library would tell."""
        name = framework_of(release.project) or ""
        rows = table("builds")[name]["releases"] if name in table("large_libraries")["frameworks"] else []
        if not rows:
            return cuda, cudnn
        row = next((it for it in rows if is_in_span(release.version, it)), None)
        if row is None:
            self.not_judged[release.project] = (
                "this release is not in the tables, so it is taken to load like the nearest"
            )
            row = rows[0] if _versions.parse(release.version) < _versions.parse(rows[0]["from"]) else rows[-1]
        its_cuda = next((it for it in row["builds"] if _versions.major(it) == _versions.major(cuda)), None)
        its_cuda = its_cuda or next(iter(row["builds"]))
        return cuda or its_cuda, cudnn or row["builds"][its_cuda]

    def _write_libraries(
        self, release: Release, contents: Contents, build: tuple[str | None, str | None], written: dict[str, int]
    ) -> None:
        sizes = {path: member.file_size for path, member in contents.members.items() if path.endswith(".py")}
        for path in contents.libraries:
            member, data = contents.members[path], contents.fetched.get(path)
            if data is None:
                # The discovery tells by a file's size which of two wheels it is from, so that must follow the real one.
                data = self._stand_in(path, release, contents, build).as_elf(self.layer.architecture)
                data = data.ljust(4096 + member.CRC % 4096, b"\0")
            sizes[path] = len(data)
            # Where wheels overwrite each other, the installer's order decides. The file then has the size of neither.
            is_contested = written.setdefault(path, member.CRC) != member.CRC
            self.layer.write(f"{self._site}/{path}", data + bytes(8192 * is_contested))
            if path in contents.fetched:
                self.assumed.update(self._dynamic(path).needed)
        record = "".join(f"{path},,{size}\n" for path, size in sizes.items())
        self.layer.write(f"{self._info_folder(release)}/RECORD", record)

    def _dynamic(self, path: str) -> StandIn:
        """What a file that was fetched links, and where it searches."""
        try:
            with Elf(f"{self.layer.folder}{self._site}/{path}") as elf:
                return StandIn(elf.soname or "", [it for it in elf.needed if "/" not in it], elf.rpath, elf.runpath)
        except (OSError, ElfError):
            return StandIn("")

    def _stand_in(
        self, path: str, release: Release, contents: Contents, build: tuple[str | None, str | None]
    ) -> StandIn:
        name = os.path.basename(path)
        if is_cuda_library(name):
            in_shared_folder = re.match(r"nvidia/cu([0-9]+)/", path)
            cuda = in_shared_folder[1] if in_shared_folder else cuda_major_of(release.project)
            version = release.version if is_nvidia_wheel(release.project) else None
            return nvidia_library(name, version, cuda, map(os.path.basename, contents.libraries))
        for row in table("large_libraries")["frameworks"].get(framework_of(release.project), ()):
            is_of_release = is_in_span(release.version, row.get("release", {}))
            if (
                fnmatchcase(path, row["path"])
                and is_of_release
                and self.layer.architecture in row.get("machine", self.layer.architecture)
            ):
                return self._from_table(path, row, release, contents, build)
        # A package with a library for each CUDA has the CUDA in each one's name.
        named_for = {it: Root(it, os.path.basename(it), frozenset()).named_for for it in contents.libraries}
        has_several = len(set(filter(None, named_for.values()))) > 1
        return StandIn(name, sonames_of(["cudart"], named_for[path]) if has_several else ())

    def _from_table(
        self,
        path: str,
        row: Mapping[str, Any],
        release: Release,
        contents: Contents,
        build: tuple[str | None, str | None],
    ) -> StandIn:
        folder = os.path.dirname(path)
        beside = [os.path.basename(it) for it in contents.libraries if os.path.dirname(it) == folder]
        needed = [name for name in beside if any(fnmatchcase(f"{folder}/{name}", it) for it in row.get("links", ()))]
        required = " ".join(release.requires).replace("runtime", "cudart")
        for component in row.get("needs", ()):
            bundled = [name for name in beside if re.match(rf"{FAMILIES[component].stem}[-.]", name)]
            if bundled or component in required or not row.get("if_required"):
                cudnn = [f"libcudnn.so.{_versions.major(build[1])}"] if component == "cudnn" and build[1] else []
                needed += bundled[:1] or cudnn or sonames_of([component], build[0])
        to_site = "../" * path.count("/")
        searched = ":".join(["$ORIGIN", *(f"$ORIGIN/{to_site}nvidia/{it}/lib" for it in row.get("searches", ()))])
        like = self._dynamic(row["like"]) if "like" in row else StandIn("", runpath=searched)
        mentions = sonames_of(row.get("mentions", ()), build[0])
        return StandIn(os.path.basename(path), needed, like.rpath, like.runpath, mentions, _code_of(row, contents))


def _code_of(row: Mapping[str, Any], contents: Contents) -> list[str]:
    code = row.get("code", "")
    if isinstance(code, str):
        return code.split()
    names: list[str] = re.findall(code["pattern"], contents.fetched.get(code["path"], b"").decode(errors="replace"))
    return [*names, *(name.replace("compute", "sm") for name in names if code.get("ptx_brings_sm"))]
