"""A Python environment, with its frameworks and its other packages that have native code."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .._errors import GpuFleetError
from .compilers import Compilers
from .records import LastRuns
from .trace import LibraryPathEntry, Trace
from .typed import TypedDict

CUDA, CPU, OTHER = "cuda", "cpu", "other"  # what a build is for; `other` is another maker's GPU
NOT_PIPS = ("conda", "debian", "dpkg", "rpm")  # installers whose packages only they may change
UV, POETRY, PIXI = "uv", "poetry", "pixi"  # the managers of projects


class BuiltWith(TypedDict):
    cuda: str | None  # None for a CPU build, and for one that cannot be read
    cudnn: str | None


class Requirement(TypedDict):
    name: str
    specifier: str
    optional: bool


class FrameworkTrace(Trace):
    after: dict[str, Trace]  # the trace after another framework, or one of its own calls, ran first


class FrameworkFacts(FrameworkTrace):
    name: str
    version: str
    package: str
    origin: str  # pip or conda
    built_for: str | None  # CUDA, CPU or OTHER; None if its files do not tell
    built_with: BuiltWith
    architectures: list[str]  # the GPUs that it has code for, as nvcc names them: sm_80, compute_90
    unread: list[str]  # what could not be read from its files: cuda, cudnn, libraries
    requires: list[Requirement]  # NVIDIA's wheels
    companions: dict[str, str]  # the versions of the packages that must change with it


class Base(TypedDict):
    """The framework that an extension is loaded after."""

    name: str
    package: str
    version: str | None  # whole, as in 2.6.0+cu124; None if it is not installed
    cuda: str | None
    cxx11_abi: bool | None
    is_linked: bool  # else the package only requires it


class Extension(Trace):
    """A package with native code. Its trace has only what keeps it from loading, and is empty if it loads."""

    package: str
    version: str
    origin: str  # pip, conda, editable or cache
    folder: str | None  # the source of an editable one, or the folder in a cache
    base: Base | None
    cuda: str | None  # the major of the runtime that it links
    shipped_for: list[str]  # the CUDA versions that it ships files for, if none matches the framework's
    architectures: list[str]  # the GPUs that any of its modules has code for; empty if another package brought it
    is_brought: bool  # another package requires it
    partly: bool  # its main code loads
    cured_by: str | None  # a framework whose import loads all the libraries that it lacks


class KernelGroup(TypedDict):
    """Those fat binaries of one file that hold the same architectures, with PTX among them."""

    path: str
    architectures: list[str]
    ptx: str  # its version, such as 8.8
    count: int


class GpuPackage(TypedDict):
    """A framework, a package that requires one, or a package whose native code links or names NVIDIA's libraries."""

    package: str
    version: str
    modules: list[str]  # what to import; empty for a package that has a workload
    requires: list[str]  # other GPU packages
    is_brought: bool  # another package requires it
    cuda: str | None  # the major of the runtime that it links or of the wheels that it requires, if there is just one
    unfound: dict[str, str]  # the names that it may open at run time and would not find, with the file that has each
    cudnn: str | None  # what it was built with, if it opens libraries by name and tells
    ptx: list[KernelGroup]


class ShadowingLibrary(TypedDict):
    """A library on LD_LIBRARY_PATH that was built for a later glibc."""

    path: str
    needs: str  # such as GLIBC_2.38
    soname: str  # the one that the packages link, which may only lead to that file
    packages: list[str]


class Plugin(TypedDict):
    """An optional part of a framework that cannot find a library, although a wheel of that library is installed."""

    framework: str
    path: str
    soname: str
    package: str
    copy: str  # the wheel's file, which may be of another major
    wanted_by: list[str]  # the packages that require the wheel


class Pin(TypedDict):
    """A package's requirement. The facts have those on frameworks, on extensions and on NVIDIA's wheels."""

    package: str
    version: str
    requires: str
    specifier: str
    marker: str
    installed: str | None


class Overwritten(TypedDict):
    """A package that pip has written over an earlier copy, whose record is still there."""

    package: str
    version: str
    earlier: str  # as conda or pip names it
    earlier_version: str
    earlier_origin: str  # conda or pip
    record: str


class NamedPath(TypedDict):
    """An environment or a program, as the user names it."""

    path: str
    env: dict[str, str] | None  # the job's variables, if they are given


class NvidiaPackage(TypedDict):
    name: str
    version: str
    origin: str  # pip or conda


class InstalledDistribution(TypedDict):
    version: str
    site: str
    installer: str  # as its record has it
    requires: list[str]  # its Requires-Dist lines. Those for extras are listed only for a GPU package


class Project(TypedDict):
    """The uv, Poetry or pixi project that manages an environment."""

    manager: str
    folder: str
    program: str  # its name, or its path if it is not on PATH
    manifests: dict[str, str]  # its main file, then those of a workspace's members: their tables on dependencies
    lock: str
    settings: str  # the text of its uv.toml. Here and in the manifests, URLs are without their secrets
    environment: str | None  # pixi's name for the environment


class Installer(TypedDict):
    """What it takes to aim pip at an environment."""

    path: str
    kind: str  # system, user, venv, uv, conda or standalone
    python: str | None
    pip: list[str]  # the command
    externally_managed: bool  # pip refuses to change it


class OtherSite(TypedDict):
    """A folder on PYTHONPATH or in a parent environment, from which GPU packages are imported."""

    folder: str
    records: dict[str, str]  # those packages that pip may change, each with its .dist-info
    parent: Installer | None  # None for a plain folder, as `pip install --target` fills it


class Clobbered(TypedDict):
    """A library that several wheels claim, or that is gone."""

    path: str
    packages: dict[str, str]  # name: version
    gone: bool
    on_disk: str | None  # the wheel whose bytes it has


class EnvironmentFacts(Installer, Compilers):
    named: bool
    sites: list[str]
    other_sites: list[OtherSite]
    project: Project | None
    requirements_file: str | None  # the requirements.txt beside it, if no project manages it
    from_url: list[str]  # the packages that came from a URL or a folder. All if it is named, else the GPU's
    conda: str | None  # in a conda environment, the program that manages it: conda, mamba or micromamba
    installed: dict[str, InstalledDistribution]  # every package, but only for an environment that the user named
    library_path: list[LibraryPathEntry]
    frameworks: list[FrameworkFacts]
    packages: list[NvidiaPackage]
    clobbered: list[Clobbered]
    overwritten: list[Overwritten]
    extensions: list[Extension]
    gpu_packages: list[GpuPackage]
    shadowing: list[ShadowingLibrary]
    switches: dict[str, str]  # the job's variables that turn a feature on or off. Others may hold secrets
    plugins: list[Plugin]
    pins: list[Pin]
    python_version: str  # such as 3.11; empty if it is not known
    conda_channels: list[str]  # those that NVIDIA's packages came from
    repairs: LastRuns


def named_paths(option: str, entries: Sequence[Any]) -> list[NamedPath]:
    """Normalises entries to {path, env}. `env` is None if the job's variables are not given, and {} if it has none."""
    return [_named_path(option, entry if isinstance(entry, Mapping) else {"path": entry}) for entry in entries]


def _named_path(option: str, entry: Mapping[str, Any]) -> NamedPath:
    path, variables = entry.get("path"), entry.get("env")
    if not isinstance(path, str) or not path.startswith(("/", "~")):
        raise GpuFleetError(f"{option} has the path {path!r}. Give an absolute path on the host, such as /srv/venv.")
    if set(entry) - {"path", "env"} or not (variables is None or isinstance(variables, Mapping)):
        raise GpuFleetError(
            f"{option} has an entry for {path} that is not understood. "
            f"Write it as {{path: {path}, env: {{LD_LIBRARY_PATH: /some/folder}}}}."
        )
    if variables is not None:
        variables = {str(name): "" if value is None else str(value) for name, value in variables.items()}
    return {"path": path, "env": variables}
