"""What each release of a framework is built with, read from its wheel."""

from __future__ import annotations

import itertools
import re
import struct
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypedDict

import yaml
from packaging.version import Version

from plugins.module_utils import _versions
from plugins.plugin_utils._knowledge.specifier import Specifier
from plugins.plugin_utils._knowledge.tables import Releases

from .index import Index, Release, TablesError

Builds = dict[str, str | None]  # the cuDNN for each CUDA; None where it uses none
_Span = TypedDict("_Span", {"from": str, "to": str, "builds": Builds})


class _Documented(TypedDict):
    source: str
    releases: list[_Span]


def _text(wheel: zipfile.ZipFile, ending: str) -> str:
    return "".join(wheel.read(name).decode() for name in wheel.namelist() if name.endswith(ending))


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return ".".join(found.groups()) if found else None


def _required(index: Index, release: Release, project: str) -> str | None:
    """The lowest major and minor that the release takes of a project."""
    requirements = "\n".join(index.requirements(release))
    return _first(rf"(?m)^{project}[^;\n]*?[=>~]=\s*(\d+)\.(\d+)", requirements)


def _tensorflow(index: Index, release: Release) -> Builds:
    wheel = index.wheel(release)
    cuda = _first(r'TF_CUDA_VERSION "(\d+\.\d+)', _text(wheel, "/cuda_config.h"))
    header = _text(wheel, "/cudnn_version.h")
    cudnn = _first(r"CUDNN_MAJOR (\d+)\s+#define CUDNN_MINOR (\d+)", header)
    cudnn = cudnn or _required(index, release, "nvidia-cudnn")
    return {cuda: cudnn} if cuda and cudnn else {}


def _torch(index: Index, release: Release) -> Builds:
    cuda = _required(index, release, "(?:cuda-toolkit|nvidia-cuda-runtime)")
    cudnn = _required(index, release, "nvidia-cudnn")
    return {cuda: cudnn} if cuda and cudnn else {}


def _jax(index: Index, release: Release) -> Builds:
    """Its metadata may give a floor below the build, which XLA then rejects. The number itself is in the code."""
    wheel = index.wheel(release)
    code = b"".join(wheel.read(name) for name in wheel.namelist() if name.endswith("/_versions.so"))
    # cudnn_build_version() starts with `mov edi, CUDNN_VERSION`.
    numbers = {struct.unpack("<I", operand)[0] for operand in re.findall(rb"(?s)\xbf(?=(..[\0\1]\0))", code)}
    minors = {f"8.{number // 100 % 10}" for number in numbers if 8900 <= number < 8910}
    minors |= {f"9.{number // 100 % 100}" for number in numbers if 90000 <= number < 100000 and number % 100 < 10}
    cudnn = minors.pop() if len(minors) == 1 else _required(index, release, "nvidia-cudnn")
    return {_major_in_name(release): cudnn} if cudnn else {}


def _onnxruntime(index: Index, release: Release) -> Builds:
    cuda = _first(r"cuda_version = '(\d+\.\d+)", _text(index.wheel(release), "/build_and_package_info.py"))
    cudnn = _required(index, release, "nvidia-cudnn")
    return {cuda: _versions.major(cudnn)} if cuda and cudnn else {}


def _ctranslate2(index: Index, release: Release) -> Builds:
    wheel = index.wheel(release)
    library = next((name for name in wheel.namelist() if "/libctranslate2" in name), None)
    cublas = re.search(rb"libcublas\.so\.(\d+)", wheel.read(library)) if library else None
    cudnn = _first(r"libcudnn-\w+\.so\.(\d+\.\d+)", " ".join(wheel.namelist()))
    return {cublas[1].decode(): cudnn} if cublas else {}


def _cupy(_: Index, release: Release) -> Builds:
    return {_major_in_name(release): None}


def _major_in_name(release: Release) -> str:
    return str(_first(r"cuda(\d+)", release.project))


class Reader(NamedTuple):
    project: str  # {cuda} stands for each CUDA major from 12 on
    since: str
    read: Callable[[Index, Release], Builds]  # empty if the wheel does not tell


READERS = {
    "tensorflow": Reader("tensorflow", "2.4", _tensorflow),
    "torch": Reader("torch", "1.13", _torch),
    "jax": Reader("jax-cuda{cuda}-plugin", "0.4.22", _jax),
    "onnxruntime": Reader("onnxruntime-gpu", "1.12", _onnxruntime),
    "ctranslate2": Reader("ctranslate2", "3.19", _ctranslate2),
    "cupy": Reader("cupy-cuda{cuda}x", "12", _cupy),
}


def framework_rows(name: str, index: Index, cuda_majors: Sequence[str], old: Sequence[Releases]) -> list[Releases]:
    """Old rows stay where the index no longer has their releases."""
    reader = READERS[name]
    projects = dict.fromkeys(reader.project.format(cuda=major) for major in cuda_majors if int(major) >= 12)
    releases = [it for project in projects for it in index.releases(project) if it.version >= Version(reader.since)]
    releases.sort(key=lambda release: release.version)
    with ThreadPoolExecutor(4) as pool:
        read = list(zip(releases, pool.map(lambda release: reader.read(index, release), releases), strict=True))
    documented = yaml.safe_load(Path(__file__).with_name("documented.yml").read_text()).get(name)
    rows = [_row(list(same), documented) for _, same in itertools.groupby(read, key=lambda pair: pair[0].version)]
    gone = [row for row in old if not any(_covers(row, str(release.version)) for release in releases)]
    return sorted([*gone, *_joined(rows)], key=lambda row: _versions.parse(row["from"]))


def _covers(row: _Span | Releases, version: str) -> bool:
    return (Specifier.of(">=", row["from"]) & Specifier.of("<=", row["to"])).allows(version)


def _row(wheels: Sequence[tuple[Release, Builds]], documented: _Documented | None) -> Releases:
    release = wheels[0][0]
    version = str(release.version)
    builds = {cuda: cudnn for _, its in wheels for cuda, cudnn in its.items()}
    sources = ["wheel"] if builds else []
    for span in documented["releases"] if documented else ():
        others = {cuda: it for cuda, it in span["builds"].items() if not any(_versions.agree(cuda, b) for b in builds)}
        if documented and others and _covers(span, version):
            builds, sources = builds | others, [*sources, documented["source"]]
    if not builds:
        raise TablesError(
            f"The wheel of {release.project} {version} does not tell what it is built with. "
            "Teach tools/frameworks.py to read it, or add it to tools/documented.yml."
        )
    source = " + ".join(sources)
    return {
        "from": version,
        "to": version,
        "python": release.pythons,
        "builds": builds,
        "source": source,
        "date": release.date,
    }


def _joined(rows: Sequence[Releases]) -> Iterator[Releases]:
    """Releases that are alike share a row. The last of a series also stands for its later patches."""
    alike = itertools.groupby(rows, lambda row: (row["python"], [*row["builds"].items()], row["source"]))
    groups = [list(same) for _, same in alike]
    for group, following in itertools.zip_longest(groups, groups[1:]):
        series = _versions.shorten(group[-1]["to"], 2)
        is_split = following and _versions.agree(following[0]["from"], series)
        yield {**group[-1], "from": group[0]["from"], "to": group[-1]["to"] if is_split else series}
