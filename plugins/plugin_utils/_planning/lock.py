"""gpu_lock_file: the exact builds for each OS and architecture. docs/variables.md describes the file."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypedDict, cast

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_text
from ...module_utils._model.archive import BuildSource
from ...module_utils._model.build import Build
from ...module_utils._model.facts import Os
from ...module_utils._model.records import BuildName, PackageEntry
from .._catalog.catalog import Catalog
from .._catalog.mirror import url_on_mirror
from .._catalog.offers import NoBuildError, Offer, Query
from .._knowledge.systems import system_for
from .._knowledge.tables import components, is_built_for
from .._paths import controller_path
from .._run_cache import RunCache
from .host import OwnBuild
from .plan import REMOVE, Plan, Step

FORMAT = 1
_FIELDS = ("component", "version", "cuda", "url", "wheel", "sha256", "size", "packages")


class _Named(BuildName):
    source: str


class LockedBuild(_Named, BuildSource, total=False):
    dev: bool
    static: bool
    packages: list[PackageEntry]


class LockedSystem(TypedDict):
    os: Os
    builds: list[LockedBuild]


def target_name(system: Os, locked: Collection[str] = ()) -> str:
    """An upgrade moves a RHEL host from minor to minor, so its entry is for the major, unless the minor has one."""
    exact = f"{system['id']}-{system['version']}-{system['architecture']}"
    known = system_for(system)
    if exact in locked or not (known and known.clones):
        return exact
    return f"{system['id']}-{_versions.major(system['version'])}-{system['architecture']}"


class LockFile:
    def __init__(self, path: str, cache: RunCache) -> None:
        self.path, self._cache = controller_path("gpu_lock_file", path), cache

    def targets(self) -> dict[str, LockedSystem]:
        """As they were when the run began, so that hosts of one OS all add to a new entry."""
        return self._cache.once(f"lock {self.path}", self._read)

    def catalog(self, system: Os, mirror_url: str) -> Catalog | None:
        name = target_name(system, self.targets())
        entry = self.targets().get(name)
        return _Locked(entry["builds"], mirror_url, f"{self.path} for {name}") if entry else None

    def record(self, system: Os, plan: Plan, hash_of_wheel: Callable[[str], str]) -> None:
        builds = [_entry(step, hash_of_wheel) for step in plan.steps if step.is_ours and step.action != REMOVE]
        with self._cache.exclusive(f"writing {self.path}"):
            targets = self._read()
            entry = targets.setdefault(target_name(system, targets), {"os": system, "builds": []})
            known = {_identity(build): build for build in [*builds, *entry["builds"]]}
            entry["builds"] = [known[key] for key in sorted(known)]
            text = json.dumps({"format": FORMAT, "targets": dict(sorted(targets.items()))}, indent=2)
            try:
                replace_text(str(self.path), text + "\n")
            except OSError as error:
                raise GpuFleetError(f"{self.path} cannot be written: {error.strerror}. Check gpu_lock_file.") from error

    def _read(self) -> dict[str, LockedSystem]:
        try:
            data = json.loads(self.path.read_bytes())
            if not isinstance(data["format"], int):
                raise ValueError(f"its format is {data['format']!r}, which is no whole number")
            if data["format"] > FORMAT:
                raise GpuFleetError(f"{self.path} has format {data['format']}. Upgrade the collection to read it.")
            for build in (build for entry in data["targets"].values() for build in entry["builds"]):
                if not all(isinstance(field, str) for field in _identity(build)):
                    raise ValueError(f"the version and cuda of {build['component']} must be text, in quotes")
                if build["component"] not in components() or not (build.get("sha256") or build.get("packages")):
                    raise ValueError(f"{build['component']} is no component, or has no hash")
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise GpuFleetError(
                f"{self.path} is no lock file ({type(error).__name__}: {error}). Restore it, or delete it to lock anew."
            ) from error
        return dict(data["targets"])


def _identity(build: LockedBuild | OwnBuild) -> tuple[str, ...]:
    entries = cast("LockedBuild", build).get("packages", [])
    packages = sorted(package["name"] for package in entries if package["pinned"])
    return build["component"], build["version"], build["cuda"], build["source"], *packages


def _entry(step: Step, hash_of_wheel: Callable[[str], str]) -> LockedBuild:
    given: Mapping[str, Any] = step.archive or step.package_set or {}
    entry = {"source": step.source, **{key: given[key] for key in _FIELDS if key in given}}
    if step.package_set:
        entry |= {key: given[key] for key in ("dev", "static")}
    if "url" in entry:  # the mirror may move, and its address may be private
        entry["url"] = url_on_mirror("", components()[step.component], entry["url"])
    if "wheel" in entry and "sha256" not in entry:
        entry["sha256"] = hash_of_wheel(entry["wheel"])
    return cast("LockedBuild", entry)


class _Locked(Catalog):
    """Offers the locked builds and nothing else, and so reads no manifest."""

    def __init__(self, builds: Sequence[LockedBuild], mirror_url: str, name: str) -> None:
        self._builds, self._mirror_url, self._name = builds, mirror_url, name

    def accepts(self, build: OwnBuild) -> bool:
        return any(
            _identity(item) == _identity(build) and item.get("sha256") == (build.get("sha256") or item.get("sha256"))
            for item in self._builds
        )

    def find(self, query: Query, source: str) -> tuple[Offer, list[str]]:
        name, major = query.component.name, _versions.major(query.cuda)
        locked = [item for item in self._builds if item["component"] == name]
        fitting = [
            item
            for item in locked
            if query.specifier.allows(item["version"]) and source in ("auto", item["source"])
            if is_built_for(name, item["version"], item["cuda"], major if query.specifier else query.cuda)
            if item["source"] not in query.ruled_out
            if item.get("dev", True) >= query.dev and item.get("static", item["source"] == "tarball") >= query.static
        ]
        if not fitting:
            has = ", ".join(f"{it['version']} for CUDA {it['cuda']} from {it['source']}" for it in locked) or "none"
            raise NoBuildError(
                f"This host needs {name}{query.specifier} for CUDA {query.cuda}, and the lock file {self._name} has "
                f"{has}. Change the request, gpu_dev or gpu_static back, or delete that entry to lock anew."
            )
        item = max(
            fitting, key=lambda it: (_versions.agree(it["cuda"], query.preferred_cuda), _versions.parse(it["version"]))
        )
        url = url_on_mirror(self._mirror_url, query.component, item.get("url"))
        build = Build(name, item["version"], item["cuda"], item["source"], url, item.get("sha256"), item.get("wheel"))
        return Offer(build, item.get("size"), item.get("packages", [])), ["the lock file has it"]
