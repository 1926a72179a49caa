"""What gpu_lock_file does to the choice of a driver: only the locked versions are on offer, with their hashes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._model.driver import DriverSet
from ..._catalog.package_index import Index, Package, index_of
from ..._knowledge.drivers import driver_table
from ..lock import LockedDriver
from .sources import DriverSource, driver_version


class DriverLock:
    """Hosts of one OS may differ in their GPUs, so a locked version's other packages, such as Fabric Manager, stay."""

    def __init__(self, drivers: Sequence[LockedDriver], name: str) -> None:
        self._drivers = drivers
        versions = ", ".join(dict.fromkeys(driver["version"] for driver in drivers))
        self.reminder = f"The lock file {name} allows only driver {versions}: delete that entry to lock anew."

    def has(self, driver: DriverSet) -> bool:
        return any((it["version"], it["source"]) == (driver["version"], driver["source"]) for it in self._drivers)

    def narrowed(self, source: DriverSource) -> DriverSource:
        versions = {driver["version"] for driver in self._drivers if driver["source"] == source.name}
        packages = [package for driver in self._drivers for package in driver["packages"]]
        hashes = {(it["name"], it["version"]): it["sha256"] for it in packages}
        locked = {(it["name"], driver_version(it["version"])) for it in packages}

        def is_allowed(package: Package) -> bool:
            version = driver_version(package.version)
            if (package.name, version) in locked:
                return (package.name, package.version) in hashes
            return not version or version in versions or package.name in driver_table().of_any_version

        def read() -> Index:
            allowed = (it for listed in source.index.values() for it in listed if is_allowed(it))
            return index_of(it._replace(sha256=it.sha256 and (hashes.get(it[:2]) or it.sha256)) for it in allowed)

        return replace(source, read=read)
