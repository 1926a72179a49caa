"""Finds a build in the source that the user chose, or in the first that has it."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._errors import GpuFleetError
from .offers import NoBuildError, Offer, Query, Source


class Catalog:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        """`sources` are in the order in which `auto` tries them."""
        self._sources = sources

    def find(self, query: Query, source: str) -> tuple[Offer, list[str]]:
        """The offer, and why each source before it was passed over.

        A source that cannot be read is an error, never a reason to try the next: an outage must not change a plan.
        """
        reasons: list[str] = []
        for name in self._sources if source == "auto" else [source]:
            try:
                return self._sources[name].find(query), reasons
            except NoBuildError as error:
                reasons.append(f"no {name}: {error}")
            except GpuFleetError as error:
                if not reasons:
                    raise
                reasons.append(f"no {name}: {str(error).rstrip('.')}")
        said = " ".join(f"{reason[0].upper()}{reason[1:]}." for reason in reasons)
        raise NoBuildError(
            f"There is no {query.component.name}{query.specifier} for CUDA {query.cuda} on "
            f"{query.platform.architecture}. {said} {self._next_step(query, source)}"
        )

    def _next_step(self, query: Query, source: str) -> str:
        for name in () if source == "auto" else [name for name in self._sources if name != source]:
            try:
                return f"gpu_source={name} has {self._sources[name].find(query).build}."
            except GpuFleetError:
                continue
        return f"{query.component.elsewhere}." if query.component.elsewhere else "Check the version and gpu_cuda."
