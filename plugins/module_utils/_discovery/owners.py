"""Finds who installed a library (the store, pip, conda or the package manager) from their records on disk."""

from __future__ import annotations

import json
import os
import re
from typing import Mapping, NamedTuple, Sequence

from .._errors import RecordError
from .._loader.elf import soname_of
from .._model.build import Build, slot_of
from .._nvidia.families import family_of, split_name
from .._nvidia.names import cuda_major_of, is_cuda_package
from .._packages.managers import find_database
from .._system.files import list_folder, read_text
from .distributions import Site, site_folder_of


class CondaPackage(NamedTuple):
    name: str
    version: str
    files: list[str]
    channel: str | None


class Owner(NamedTuple):
    origin: str
    package: str | None = None
    version: str | None = None
    cuda: str | None = None  # the CUDA major, if the package states it


class Owners:
    """Reads each kind of record at most once."""

    def __init__(self, stored: Mapping[str, Sequence[Build]] | None = None) -> None:
        """`stored` has the builds in each of the store's library folders."""
        self._in_store = {(folder, build.slot): build for folder, builds in (stored or {}).items() for build in builds}
        self._known: dict[str, Owner] = {}
        self._sites: dict[str, Site] = {}
        self._conda: dict[str, dict[str, Owner]] = {}
        self._packaged: dict[str, Owner] | None = None

    def site(self, folder: str) -> Site:
        if folder not in self._sites:
            self._sites[folder] = Site(folder)
        return self._sites[folder]

    def of(self, path: str) -> Owner:
        if path not in self._known:
            real = os.path.realpath(path)
            # uv may symlink a wheel's files from its cache, so pip's records are also checked for the unresolved path.
            owner = (
                self._store(real)
                or self._pip(real)
                or self._pip(path)
                or self._conda_owner(real)
                or self._package(real)
            )
            self._known[path] = owner or Owner("manual")
        return self._known[path]

    def _store(self, real: str) -> Owner | None:
        folder, name = os.path.split(real)
        family = family_of(name)
        suffix = split_name(soname_of(real) or name)[1] if family and self._in_store else ""
        build = self._in_store.get((folder, slot_of(family.component, suffix))) if family else None
        return Owner("store", None, build.version, build.cuda.split(".")[0]) if build else None

    def wheel_of(self, path: str) -> str | None:
        """NAME==VERSION of the wheel that lists this file, whatever has happened to the file since."""
        folder = site_folder_of(path)
        claimants = self.site(folder).claimants_of(path) if folder else []
        return f"{claimants[0].name}=={claimants[0].version}" if claimants else None

    def was_replaced(self, path: str) -> bool:
        """Whether wheels list this file, and none of them with the size that it has."""
        folder = site_folder_of(path)
        return bool(folder and self.wheel_of(path) and not self.site(folder).owner_of(path))

    def _pip(self, path: str) -> Owner | None:
        folder = site_folder_of(path)
        owner = self.site(folder).owner_of(path) if folder else None
        if owner is None:
            return None
        # A library inside a framework's own wheel does not have that wheel's version.
        version = owner.version if owner.is_nvidia else None
        return Owner("pip", owner.name, version, cuda_major_of(owner.name))

    def _conda_owner(self, real: str) -> Owner | None:
        prefix = re.split(r"/(?:targets/[^/]+/)?lib(?:64)?/[^/]+$", real)[0]
        unpacked = re.search(r"/pkgs/([\w.-]+)-([0-9][^/-]*)-[^/-]+$", prefix)
        if unpacked:
            return Owner("conda", unpacked.group(1), unpacked.group(2))
        if prefix not in self._conda:
            self._conda[prefix] = {
                os.path.join(prefix, file): Owner("conda", package.name, _library_version(package))
                for package in conda_packages(prefix)
                for file in package.files
            }
        return self._conda[prefix].get(real)

    def _package(self, real: str) -> Owner | None:
        if self._packaged is None:
            self._packaged = _packaged_libraries()
        return self._packaged.get(real)


def conda_packages(prefix: str) -> list[CondaPackage]:
    """NVIDIA's packages in a conda environment."""
    packages = []
    for name in list_folder(f"{prefix}/conda-meta"):
        if name.endswith(".json") and name.count("-") >= 2 and is_cuda_package(name):
            package, version, _ = name.rsplit("-", 2)
            try:
                record = json.loads(read_text(f"{prefix}/conda-meta/{name}"))
                files, channel = [str(file) for file in record["files"]], _channel(str(record.get("channel")))
            except (ValueError, KeyError, TypeError, RecursionError):
                files, channel = [], None
            packages.append(CondaPackage(package, version, files, channel))
    return packages


def _channel(address: str) -> str | None:
    """Returns only public channels, since a private channel's address may hold a token."""
    found = re.search(r"(?:^|/)(conda-forge|nvidia(?:/label/[\w.-]+)?|pytorch|rapidsai)(?:/|$)", address)
    return found[1] if found else None


def _library_version(package: CondaPackage) -> str | None:
    return None if package.name == "cudatoolkit" else package.version  # it bundles libraries of many versions


def _packaged_libraries() -> dict[str, Owner]:
    database = find_database()
    if database is None:
        return {}
    try:
        versions = {name: item.version.rpartition(":")[2] for name, item in database.cuda_packages().items()}
        libraries = database.libraries(versions)
    except RecordError:  # the facts report the database under unreadable_records
        return {}
    return {
        os.path.realpath(path): Owner(database.manager, name, version, cuda_major_of(name, version))
        for name, version in versions.items()
        for path in libraries[name]
        # A -dev package's libX.so leads to a file of the runtime package.
        if family_of(os.path.basename(path)) and not os.path.islink(path)
    }
