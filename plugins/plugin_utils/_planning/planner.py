"""From a request and a host's facts to exact builds. It reads nothing itself: the catalog is passed in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from ...module_utils._families import FAMILIES
from ...module_utils._store.state import slot_of
from .._catalog.catalog import Catalog
from .._catalog.offers import NoBuildError, Query
from .._catalog.tables import Component, components, is_built_for
from .._requests import Request, parse_request
from .._specifier import Specifier
from .host import Host, Row
from .plan import INSTALL, KEEP, Plan, Step
from .removal import plan_removal

NAMED, BROUGHT, NEEDED, OPENED = "named", "brought", "needed", "opened"


@dataclass(frozen=True)
class Need:
    component: Component
    specifier: Specifier
    cuda: str
    kind: str  # NAMED by the user, or BROUGHT, NEEDED or OPENED by another component, as in components.yml
    why: str

    @property
    def is_dependency(self) -> bool:
        return self.kind in (NEEDED, OPENED)

    def is_met_by(self, version: str, cuda: str | None) -> bool:
        # Within a CUDA major the libraries are compatible, so only an open request is held to the release.
        scope = _versions.major(self.cuda) if self.specifier or self.is_dependency else self.cuda
        return self.specifier.allows(version) and is_built_for(self.component.name, version, cuda, scope)


def make_plan(settings: Mapping[str, Any], facts: Mapping[str, Any], catalog: Catalog) -> Plan:
    requests, host = [parse_request(text) for text in settings["components"]], Host(facts)
    understood = ", ".join(map(str, requests))
    if not requests:
        return Plan()
    if settings["state"] == "absent":
        return Plan(f"remove {understood}", plan_removal(requests, settings["cuda"], host))
    planner = _Planner(settings, host, catalog)
    planner.plan([_need_for(_narrowed(request, requests), settings["cuda"], host) for request in requests])
    return Plan(understood + (f" for CUDA {settings['cuda']}" if settings["cuda"] else ""), planner.steps)


def _narrowed(request: Request, requests: list[Request]) -> Request:
    """`cudnn>=9` beside `cudnn==9.1` means that same one."""
    for other in requests:
        pinned = _versions.dotted(other.specifier.pinned)
        if other.component == request.component and pinned and request.specifier.allows(pinned):
            request = replace(request, specifier=request.specifier & other.specifier)
    return request


def _need_for(request: Request, given: str | None, host: Host) -> Need:
    if request.cuda and given and not _versions.agree(request.cuda, given):
        raise GpuFleetError(f"gpu_components asks for {request}, but gpu_cuda is {given}. Change one of them.")
    cuda, why = max(request.cuda or "", given or "", key=len), f"asked for {request}"
    if not cuda:
        cuda, reason = host.default_cuda()
        why += f"; CUDA {cuda} follows {reason}"
    component = components()[request.component]
    if not component.exists_in(cuda):
        raise GpuFleetError(f"CUDA {cuda} has no {component.name}: it came with {component.since}. Leave it out.")
    return Need(component, request.specifier, cuda, NAMED, why)


class _Planner:
    def __init__(self, settings: Mapping[str, Any], host: Host, catalog: Catalog) -> None:
        self._settings, self._host, self._catalog = settings, host, catalog
        self.steps: list[Step] = []

    def plan(self, needs: list[Need]) -> None:
        """Breadth first, so that what the user named is settled before anything that it only implies."""
        queue = list(needs)
        while queue:
            queue.sort(key=lambda need: (need.kind != NAMED, need.is_dependency))
            need = queue.pop(0)
            if not need.component.archive:
                queue += self._members_of(need)
            elif not any(self._already_meets(step, need) for step in self.steps):
                step = self._keep_stored(need) or self._keep_unmanaged(need) or self._install(need)
                self._require_free_slot(step)
                self.steps.append(step)
                queue += self._implied_by(step, need) if step.archive else []

    def _already_meets(self, step: Step, need: Need) -> bool:
        in_right_place = step.archive is not None or need.kind != BROUGHT
        return step.component == need.component.name and in_right_place and need.is_met_by(step.version, step.cuda)

    def _require_free_slot(self, step: Step) -> None:
        for other in self.steps:
            if other.archive and slot_of(other.component, other.version) == slot_of(step.component, step.version):
                raise GpuFleetError(
                    f"{step.component} cannot be both {other.version} ({other.why}) and {step.version} ({step.why}): "
                    "their files have the same names. Ask for one of them, or give each its own gpu_prefix."
                )

    def _members_of(self, need: Need) -> list[Need]:
        """A set. Where the host has that compiler, it is only completed; otherwise all goes into one tree."""
        members = [components()[name] for name in need.component.brings]
        compiler = replace(need, component=components()["nvcc"])
        if not self._keep_stored(compiler) and self._keep_unmanaged(compiler):
            release = str(self._host.preferred_release(need.cuda))
            members = [member for member in members if not member.part and member.exists_in(release)]
            return [replace(need, component=member, cuda=max(release, need.cuda, key=len)) for member in members]
        release = str((self._keep_stored(compiler) or self._install(compiler)).cuda)
        return [
            replace(need, component=member, cuda=release, kind=BROUGHT)
            for member in members
            if member.exists_in(release)
        ]

    def _implied_by(self, step: Step, need: Need) -> list[Need]:
        parent = need.component
        cuda = str(step.cuda) if parent.in_toolkit else need.cuda
        kinds = {BROUGHT: parent.brings}
        if self._settings["dependencies"]:
            kinds |= {NEEDED: parent.needs, OPENED: parent.opens}
        why = f"{parent.name} {step.version} needs it"
        return [
            Need(components()[name], _floor(name, cuda) if kind == NEEDED else Specifier(), cuda, kind, why)
            for kind, names in kinds.items()
            for name in names
            if components()[name].exists_in(cuda)
        ]

    def _keep_stored(self, need: Need) -> Step | None:
        for build in self._host.stored(need.component.name):
            if not need.is_met_by(build["version"], build["cuda"]):
                continue
            on_mirror = {**build, "url": self._url_on_mirror(need.component, build.get("url"))}
            lacks_static = self._wants_static(need) and build["source"] == "wheel"
            if need.is_dependency:
                archive = {**_only_set(on_mirror), "dependency": True}
            elif self._settings["source"] in ("auto", build["source"]) and not lacks_static:
                archive = self._archive(need, on_mirror)
            else:
                continue
            action = INSTALL if archive["static"] and not build["static"] else KEEP
            why = f"{need.why}; " + ("the installed build serves" if action == KEEP else "static libraries are added")
            return Step(need.component.name, build["version"], build["cuda"], build["source"], action, why, archive)
        return None

    def _url_on_mirror(self, component: Component, url: str | None) -> str | None:
        """If a stored build must be fetched again, it comes from today's mirror, with the hash that it had."""
        _, folder, path = (url or "").rpartition(f"/{component.product}/redist/")
        return self._settings["mirror_url"] + folder + path if folder else url

    def _wants_static(self, need: Need) -> bool:
        return bool(self._settings["static"]) and not need.is_dependency and need.component.name in FAMILIES

    def _keep_unmanaged(self, need: Need) -> Step | None:
        name = need.component.name
        wants_own_copy = self._settings["replace_unmanaged"] or not self._settings["system_wide"]
        if need.kind == BROUGHT or (need.kind == NAMED and wants_own_copy):
            return None
        if name == "nvcc":
            for toolkit in self._host.toolkits:
                version = toolkit["version"]
                if toolkit["nvcc"] and need.specifier.allows(version) and _versions.agree(version, need.cuda):
                    return Step(name, version, version, "manual", KEEP, f"{need.why}; {toolkit['path']} has it")
        for library in self._host.unmanaged(name):
            if need.is_met_by(library["version"], library["cuda"]) and self._is_usable(library, need):
                why = f"{need.why}; {library['path']}, which someone else installed, serves"
                if not (library["cuda"] or need.component.in_toolkit):
                    why += ", as far as can be told: its files do not say which CUDA it is for"
                path = library["path"] if need.kind == NAMED else None
                return Step(name, library["version"], library["cuda"], library["origin"], KEEP, why, path=path)
        return None

    def _is_usable(self, library: Row, need: Need) -> bool:
        if need.kind == NAMED and (self._settings["static"] or (self._settings["dev"] and not library["headers"])):
            return False
        return bool(library["on_loader_path"]) or need.kind == OPENED

    def _install(self, need: Need) -> Step:
        host = self._host
        preferred = host.preferred_release(need.cuda)
        query = Query(need.component, need.specifier, need.cuda, host.platform, preferred, self._wants_static(need))
        try:
            offer, passed_over = self._catalog.find(query, self._settings["source"])
        except NoBuildError as error:
            if need.kind == NAMED:
                raise
            way_out = " To install without it, set gpu_dependencies=false." if need.is_dependency else ""
            raise GpuFleetError(f"{need.component.name} is missing ({need.why}). {error}{way_out}") from error
        build = offer.build
        reasons = [need.why + (", and the host lacks it" if need.is_dependency else ""), *passed_over]
        reasons += [
            f"it replaces {old['version']}"
            for old in host.stored(build.component)
            if slot_of(build.component, old["version"]) == build.slot
        ]
        archive = self._archive(need, {**asdict(build), "size": offer.size})
        return Step(build.component, build.version, build.cuda, build.source, INSTALL, "; ".join(reasons), archive)

    def _archive(self, need: Need, build: Row) -> dict[str, Any]:
        toolkit = self._host.toolkit_for(need.component, build["cuda"], need.cuda)
        is_for_compiler = need.kind == BROUGHT or need.component.name == "nvcc"
        return _only_set(
            {
                **build,
                "dev": self._settings["dev"] or is_for_compiler,
                "static": self._wants_static(need),
                "toolkit": toolkit["path"] if toolkit and not is_for_compiler else None,
                "dependency": need.is_dependency,
            }
        )


def _floor(component: str, cuda: str) -> Specifier:
    """Every nvJitLink 12.x has one soname, but a library needs the symbols of its own release or a later one."""
    return Specifier.of(">=", _versions.shorten(cuda, 2)) if component == "nvjitlink" else Specifier()


def _only_set(archive: Row) -> dict[str, Any]:
    """Without `source`, which cuda_archive tells from the rest."""
    return {key: value for key, value in archive.items() if value is not None and key != "source"}
