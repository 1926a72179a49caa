"""Describes those who use the libraries: Python environments and programs."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import Mapping, Sequence

from .._files import list_folder
from .._loader.recipes import matches
from .._model.environment import Clobbered, EnvironmentFacts, NvidiaPackage
from .._model.records import LastRuns
from .._model.trace import BinaryFacts, LibraryPathEntry
from .._nvidia_names import is_cuda_package
from .compilers import describe_compilers
from .distributions import Distribution, Site
from .environments import Environment
from .frameworks import Rules, describe_framework, find_frameworks
from .owners import Owners, conda_packages
from .shell import Shell
from .tracing import DRIVER, Tracer, is_stub

Variables = Mapping[str, str]


class Consumers:
    """Collects, on the way, the folders in which their libraries may be."""

    def __init__(self, tracer: Tracer, owners: Owners, rules: Rules, login: Shell) -> None:
        self._tracer, self._owners, self._rules, self._login = tracer, owners, rules, login
        self.folders = login.entries("LD_LIBRARY_PATH")

    def environment(
        self, environment: Environment, given: Variables | None, repairs: LastRuns, *, named: bool
    ) -> EnvironmentFacts | None:
        """None for one that was only found, and has nothing to do with GPUs."""
        prefix = environment.path
        self.folders += _conda_cache_folders(prefix) if environment.kind == "conda" else []
        own = [self._owners.site(folder) for folder in environment.own_sites]
        in_conda = conda_packages(prefix)
        has_wheels = any(distribution.is_nvidia for site in own for distribution in site.distributions)
        if not (named or in_conda or has_wheels or any(find_frameworks(own, self._rules))):
            return None

        shell = self._login.after(environment.activation_scripts(), VIRTUAL_ENV=prefix, CONDA_PREFIX=prefix)
        shell = shell if given is None else shell.replaced_by(given)
        folders = [*shell.entries("PYTHONPATH"), *environment.sites]
        sites = [self._owners.site(folder) for folder in folders]
        frameworks = list(find_frameworks(sites, self._rules))
        traces = self._tracer.frameworks(frameworks, environment.python, folders, shell)
        self.folders += [*shell.entries("LD_LIBRARY_PATH"), *_library_folders(environment, folders)]
        wheels = [item for site in sites for item in site.distributions if item.is_nvidia]
        packages: list[NvidiaPackage] = [{"name": it.name, "version": it.version, "origin": "pip"} for it in wheels]
        packages += [{"name": it.name, "version": it.version, "origin": "conda"} for it in in_conda]
        return {
            "path": prefix,
            "named": named,
            "kind": environment.kind,
            "python": environment.python,
            "sites": folders,
            "pip": _pip_command(environment, sites),
            "library_path": library_path(shell),
            "frameworks": [describe_framework(framework, traces.get(framework.name)) for framework in frameworks],
            "packages": packages,
            "clobbered": [row for site in sites for row in _clobbered(site)],
            "repairs": repairs,
            **describe_compilers(environment, sites, frameworks, shell),
        }

    def binary(self, path: str, given: Variables | None) -> BinaryFacts:
        shell = self._login if given is None else self._login.replaced_by(given)
        trace = self._tracer.binary(path, shell)
        self.folders += shell.entries("LD_LIBRARY_PATH")
        self.folders += [
            os.path.dirname(load["path"]) for load in trace["loads"].values() if load["path"] and load["version"]
        ]
        return {"path": path, "library_path": library_path(shell), **trace}


def library_path(shell: Shell) -> list[LibraryPathEntry]:
    return [
        {"path": entry, "set_in": shell.set_in.get(entry), "driver_stub": _driver_stub_in(entry)}
        for entry in shell.entries("LD_LIBRARY_PATH")
    ]


def _driver_stub_in(folder: str) -> str | None:
    """Some programs ask for the driver as libcuda.so, the one name that the stub is shipped with."""
    return next(filter(is_stub, (os.path.join(folder, name) for name in (DRIVER, "libcuda.so"))), None)


def _library_folders(environment: Environment, sites: Sequence[str]) -> list[str]:
    patterns = ("nvidia/*/lib", "torch/lib", "cutensor/lib", "cusparselt/lib", "tensorrt*")
    in_wheels = [folder for site in sites for pattern in patterns for folder in matches(site, pattern)]
    return in_wheels + ([f"{environment.path}/lib"] if environment.kind == "conda" else [])


def _conda_cache_folders(prefix: str) -> list[str]:
    """Unpacked packages that no environment uses. People find them with `find`, and take them for installed."""
    return [f"{prefix}/pkgs/{name}/lib" for name in list_folder(f"{prefix}/pkgs") if is_cuda_package(name)]


def _pip_command(environment: Environment, sites: Sequence[Site]) -> list[str]:
    python, script = environment.python or "python3", f"{environment.path}/bin/pip"
    if environment.kind in ("venv", "conda", "standalone") and os.path.exists(script):
        return [script]
    if any(distribution.name == "pip" for site in sites for distribution in site.distributions):
        return [python, "-m", "pip"]
    return ["uv", "pip"] if environment.kind == "uv" else ["pip", "--python", python]


def _clobbered(site: Site) -> list[Clobbered]:
    """Libraries that several wheels claim, or that are gone. One row for each set of wheels."""
    claims: dict[str, list[Distribution]] = defaultdict(list)
    for distribution in site.distributions:
        if distribution.is_nvidia or distribution.name.startswith("onnxruntime"):
            for path in distribution.libraries():
                claims[path].append(distribution)
    rows: dict[tuple[str, ...], Clobbered] = {}
    for path, claimants in claims.items():
        size = os.path.getsize(path) if os.path.exists(path) else None
        if len(claimants) > 1 or size is None:
            writers = [item.name for item in claimants if size is not None and item.libraries()[path] == size]
            packages = {item.name: item.version for item in claimants}
            on_disk = writers[0] if len(writers) == 1 else None
            rows.setdefault(
                tuple(packages), {"path": path, "packages": packages, "gone": size is None, "on_disk": on_disk}
            )
    return list(rows.values())
