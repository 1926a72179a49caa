"""Describes the consumers of NVIDIA's libraries: Python environments and programs."""

from __future__ import annotations

import os
import re
from typing import Container, Iterator, Mapping, Sequence

from .._loader.recipes import matches
from .._model.environment import NOT_PIPS, EnvironmentFacts, InstalledDistribution, Installer, NvidiaPackage, OtherSite
from .._model.records import LastRuns
from .._model.trace import BinaryFacts, LibraryPathEntry
from .._nvidia.names import is_cuda_package
from .._system.files import list_folder, read_text
from .compilers import describe_compilers
from .distributions import Distribution, Site
from .environments import Environment, environments_in, prefix_of
from .extensions import Extensions, python_version
from .frameworks import Rules, describe_framework, find_frameworks
from .gpu_packages import GpuPackages
from .installed import InstalledDistributions
from .native_code import find_roots
from .overlaps import clobbered, overwritten
from .owners import Owners, conda_packages
from .projects import project_of, requirements_file_of
from .shell import ShellEnvironment
from .tracing import DRIVER, Tracer, is_stub

Variables = Mapping[str, str]
_SWITCHES = (
    "CUDA_VISIBLE_DEVICES",
    "NCCL_P2P_DISABLE",
    "NCCL_SHM_DISABLE",
    "NCCL_IB_DISABLE",
    "VLLM_USE_FLASHINFER_SAMPLER",
)


class Consumers:
    """Describes consumers, and collects in `folders` the places where their libraries may be."""

    def __init__(self, tracer: Tracer, owners: Owners, rules: Rules, login: ShellEnvironment) -> None:
        self._tracer, self._owners, self._rules, self._login = tracer, owners, rules, login
        self.folders = login.entries("LD_LIBRARY_PATH")

    def environment(
        self, environment: Environment, given: Variables | None, repairs: LastRuns, *, named: bool
    ) -> EnvironmentFacts | None:
        """Returns None for an environment that the user did not name and that has no GPU packages."""
        prefix = environment.path
        self.folders += _conda_cache_folders(prefix) if environment.kind == "conda" else []
        own = [self._owners.site(folder) for folder in environment.own_sites]
        in_conda = conda_packages(prefix)
        has_wheels = any(distribution.is_nvidia for site in own for distribution in site.distributions)
        if not (named or in_conda or has_wheels or any(find_frameworks(own, self._rules)) or self._links_cuda(own)):
            return None

        shell = self._login.after(environment.activation_scripts(), VIRTUAL_ENV=prefix, CONDA_PREFIX=prefix)
        shell = shell if given is None else shell.replaced_by(given)
        folders = [*shell.entries("PYTHONPATH"), *environment.sites]
        sites = [self._owners.site(folder) for folder in folders]
        frameworks = list(find_frameworks(sites, self._rules))
        traces = self._tracer.frameworks(frameworks, environment.python, folders, shell)
        self.folders += [*shell.entries("LD_LIBRARY_PATH"), *_library_folders(environment, folders)]
        installed = InstalledDistributions(sites, self._rules)
        native = Extensions(self._tracer, environment, installed, frameworks, folders, shell)
        extensions = list(native.describe())
        names = {item["package"] for item in extensions}
        start = self._tracer.process(None, environment.python, folders, shell)
        for_gpus = GpuPackages(installed, self._rules.get("workloads", ()), start)
        wheels = [item for site in sites for item in site.distributions if item.is_nvidia]
        packages: list[NvidiaPackage] = [{"name": it.name, "version": it.version, "origin": "pip"} for it in wheels]
        packages += [{"name": it.name, "version": it.version, "origin": "conda"} for it in in_conda]
        gpu_packages, pins = for_gpus.describe(), installed.pins(names)
        of_gpus = {*names, *(it["package"] for it in gpu_packages), *(it.name for it in wheels)}
        of_gpus.update(name for pin in pins for name in (pin["package"], pin["requires"]))
        of_interest = [it for name, it in installed.by_name.items() if named or name in of_gpus]
        project = project_of(environment, own, shell.variables)
        return {
            **_installer(environment, sites),
            "named": named,
            "sites": folders,
            "other_sites": list(_other_sites(environment, sites, of_interest, of_gpus)),
            "project": project,
            "requirements_file": None if project else requirements_file_of(environment),
            "from_url": [it.name for it in of_interest if it.is_from_url()],
            "conda": _conda_program(prefix, shell) if environment.kind == "conda" else None,
            "installed": {it.name: _installed(it, with_extras=it.name in of_gpus) for it in of_interest if named},
            "library_path": library_path(shell),
            "frameworks": [describe_framework(framework, traces.get(framework.name)) for framework in frameworks],
            "packages": packages,
            "clobbered": [row for site in sites for row in clobbered(site, installed, names)],
            "overwritten": list(overwritten(prefix, sites, installed, names)),
            "extensions": extensions,
            "gpu_packages": gpu_packages,
            "shadowing": list(for_gpus.shadowing(shell.entries("LD_LIBRARY_PATH"))),
            "switches": {name: shell.variables[name] for name in _SWITCHES if name in shell.variables},
            "plugins": list(native.plugins()),
            "pins": pins,
            "python_version": python_version(environment),
            "conda_channels": sorted({it.channel for it in in_conda if it.channel}),
            "repairs": repairs,
            **describe_compilers(environment, sites, frameworks, shell),
        }

    def _links_cuda(self, sites: Sequence[Site]) -> bool:
        return any(find_roots(it.libraries(), self._tracer.view, "") for site in sites for it in site.distributions)

    def binary(self, path: str, given: Variables | None) -> BinaryFacts:
        shell = self._login if given is None else self._login.replaced_by(given)
        trace = self._tracer.binary(path, shell)
        self.folders += shell.entries("LD_LIBRARY_PATH")
        self.folders += [
            os.path.dirname(load["path"]) for load in trace["loads"].values() if load["path"] and load["version"]
        ]
        return {"path": path, "library_path": library_path(shell), "ggml_backends": _ggml_backends(path), **trace}


def library_path(shell: ShellEnvironment) -> list[LibraryPathEntry]:
    return [
        {"path": entry, "set_in": shell.set_in.get(entry), "driver_stub": _driver_stub_in(entry)}
        for entry in shell.entries("LD_LIBRARY_PATH")
    ]


def _ggml_backends(program: str) -> list[str]:
    """Ollama and llama.cpp open whichever backends lie in their folder, and use the CPU if none is for the GPU."""
    folder, name = os.path.split(os.path.realpath(program))
    homes = [folder] if any(it.startswith("libggml") for it in list_folder(folder)) and "llama" in name else []
    homes += [f"{os.path.dirname(folder)}/{lib}/{name}" for lib in ("lib", "lib64")]
    return [path for home in homes for depth in ("", "*/") for path in matches(home, f"{depth}libggml-*.so*")]


def _driver_stub_in(folder: str) -> str | None:
    """Some programs ask for the driver as libcuda.so, the one name that the stub is shipped with."""
    return next(filter(is_stub, (os.path.join(folder, name) for name in (DRIVER, "libcuda.so"))), None)


def _library_folders(environment: Environment, sites: Sequence[str]) -> list[str]:
    patterns = ("nvidia/*/lib", "torch/lib", "cutensor/lib", "cusparselt/lib", "tensorrt*")
    in_wheels = [folder for site in sites for pattern in patterns for folder in matches(site, pattern)]
    return in_wheels + ([f"{environment.path}/lib"] if environment.kind == "conda" else [])


def _conda_cache_folders(prefix: str) -> list[str]:
    """conda's cache of unpacked packages. People see these with `find`, and mistake them for installed ones."""
    return [f"{prefix}/pkgs/{name}/lib" for name in list_folder(f"{prefix}/pkgs") if is_cuda_package(name)]


def _installed(distribution: Distribution, *, with_extras: bool) -> InstalledDistribution:
    lines = re.findall(r"(?m)^Requires-Dist: *(.+)", distribution.metadata())
    return {
        "version": distribution.version,
        "site": distribution.site,
        "installer": distribution.installer(),
        # The URL of a requirement may hold a token.
        "requires": [re.sub(r" *@ *[^\s;]+", "", it) for it in lines if with_extras or "extra ==" not in it],
    }


def _other_sites(
    environment: Environment, sites: Sequence[Site], imported: Sequence[Distribution], of_gpus: Container[str]
) -> Iterator[OtherSite]:
    own = set(map(os.path.realpath, environment.own_sites))
    for site in (it for it in sites if os.path.realpath(it.folder) not in own):
        packages = [it for it in imported if it.site == site.folder and it.installer() not in NOT_PIPS]
        packages = [it for it in packages if it.folder.endswith(".dist-info")]
        if any(it.name in of_gpus for it in packages):
            prefix = prefix_of(site.folder)
            homes = environments_in(prefix) + (environments_in("/usr") if prefix == "/usr/local" else [])
            parent = next((it for it in homes if site.folder in it.own_sites and it.python), None)
            yield {
                "folder": site.folder,
                "records": {it.name: it.folder for it in packages},
                "parent": _installer(parent, list(map(Site, parent.sites))) if parent else None,
            }


def _installer(environment: Environment, sites: Sequence[Site]) -> Installer:
    return {
        "path": environment.path,
        "kind": environment.kind,
        "python": environment.python,
        "pip": _pip_command(environment, sites),
        "externally_managed": _is_externally_managed(environment),
    }


def _pip_command(environment: Environment, sites: Sequence[Site]) -> list[str]:
    python, script = environment.python or "python3", f"{environment.path}/bin/pip"
    if environment.kind in ("venv", "conda", "standalone") and os.path.exists(script):
        return [script]
    if any(distribution.name == "pip" for site in sites for distribution in site.distributions):
        return [python, "-m", "pip"]
    return ["uv", "pip"] if environment.kind == "uv" else ["pip", "--python", python]


def _conda_program(prefix: str, shell: ShellEnvironment) -> str:
    """Prefers a conda on PATH, then that of the environment's base install, then the one that created it."""
    names = ("conda", "mamba", "micromamba")
    for name in names:
        if any(os.path.isfile(f"{folder}/{name}") for folder in shell.entries("PATH")):
            return name
    paths = [f"{base}/bin/{name}" for base in (prefix, os.path.dirname(os.path.dirname(prefix))) for name in names]
    paths += [shell.variables.get(name, "") for name in ("CONDA_EXE", "MAMBA_EXE")]
    history = read_text(f"{prefix}/conda-meta/history", 1 << 12)
    makers = re.findall(r"(?m)^# cmd: ((?:/\S*/)?(?:conda|mamba|micromamba)) ", history)
    found = (path for path in [*paths, *makers] if path.startswith("/") and os.path.isfile(path))
    return next(found, os.path.basename(makers[0]) if makers else "conda")


def _is_externally_managed(environment: Environment) -> bool:
    """PEP 668's marker lies beside the standard library, and does not count in a venv."""
    prefix = "/usr" if environment.kind == "user" else environment.path
    markers = matches(prefix, f"lib*/python{python_version(environment)}/EXTERNALLY-MANAGED")
    return environment.kind not in ("venv", "uv") and bool(markers)
