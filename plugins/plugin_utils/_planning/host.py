"""The questions that a planner asks of a host's facts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from ...module_utils._files import is_within
from .._catalog.offers import Platform
from .._catalog.tables import Component
from .._catalog.tarballs import PLATFORMS

Row = Mapping[str, Any]


class Host:
    def __init__(self, facts: Row) -> None:
        self.facts = facts
        self.builds: list[Row] = facts["store"]["builds"]
        self.toolkits: list[Row] = [
            toolkit for toolkit in facts["toolkits"] if not is_within(toolkit["path"], facts["store"]["prefix"])
        ]

    @property
    def platform(self) -> Platform:
        system = self.facts["os"]
        if system["architecture"] not in PLATFORMS or not system["glibc"]:
            found = f"{system['architecture']} with {'glibc' if system['glibc'] else 'no glibc'}"
            raise GpuFleetError(
                f"This host is {found}, and NVIDIA's server libraries need x86_64 or aarch64 with glibc. "
                "Leave it out with --limit or gpu_hosts."
            )
        return Platform(system["architecture"], system["glibc"])

    def stored(self, component: str) -> list[Row]:
        return [build for build in self.builds if build["component"] == component]

    def unmanaged(self, component: str) -> list[Row]:
        """Someone else's copies on the system. Those in Python environments serve only their own."""
        return [
            library
            for library in self.facts["libraries"]
            if library["component"] == component and library["origin"] in ("apt", "manual") and library["version"]
        ]

    def default_cuda(self) -> tuple[str, str]:
        """The CUDA to build on when the user names none, and the reason."""
        for toolkit in self.toolkits:
            if toolkit["default"] or len(self.toolkits) == 1:
                return toolkit["version"], f"the toolkit in {toolkit['path']}"
        if self.toolkits:
            found = ", ".join(f"{toolkit['version']} in {toolkit['path']}" for toolkit in self.toolkits)
            raise GpuFleetError(
                f"This host has several CUDA toolkits and no default: {found}. Which is meant? "
                f"Set gpu_cuda, as in gpu_cuda={self.toolkits[-1]['version']}."
            )
        majors = {_versions.major(build["cuda"]) for build in self.builds}
        if len(majors) == 1:
            return majors.pop(), "what the store holds"
        raise GpuFleetError("Nothing on this host tells which CUDA is meant. Set gpu_cuda, as in gpu_cuda=12.")

    def preferred_release(self, cuda: str) -> str | None:
        """The release within `cuda` that the host already uses, so that new components match it."""
        in_store = [build["cuda"] for build in self.builds if "." in build["cuda"]]
        in_toolkits = [toolkit["version"] for toolkit in self._toolkits_best_first(cuda)]
        return next((release for release in in_toolkits + in_store if _versions.agree(release, cuda)), None)

    def toolkit_for(self, component: Component, build_cuda: str, cuda: str) -> Row | None:
        """The toolkit that a build belongs with: any of its major, but for a toolkit's own library only its release."""
        scope = build_cuda if component.in_toolkit else _versions.major(build_cuda)
        return next((item for item in self._toolkits_best_first(cuda) if _versions.agree(item["version"], scope)), None)

    def _toolkits_best_first(self, cuda: str) -> list[Row]:
        return sorted(
            self.toolkits,
            key=lambda item: (
                _versions.agree(item["version"], cuda),
                item["default"],
                _versions.parse(item["version"]),
            ),
            reverse=True,
        )
