"""Finds a build in the source that the user chose, or in the first that has it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import GpuFleetError
from .offers import NoBuildError, Offer, Query, Source


class Catalog:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        """`sources` are in the order in which `auto` tries them."""
        self._sources = sources

    def accepts(self, build: Any) -> bool:
        """Whether a build that is installed may stay. Only a lock file objects."""
        return True

    def find(self, query: Query, source: str) -> tuple[Offer, list[str]]:
        """The offer, and why each source before it was passed over.

        A source that cannot be read is an error, never a reason to try the next: an outage must not change a plan.
        """
        reasons: list[str] = []
        for name in self._sources if source == "auto" else [source]:
            try:
                return self._ask(name, query), reasons
            except NoBuildError as error:
                reasons.append(f"no {name}: {error}")
            except GpuFleetError as error:
                if name != "wheel":
                    raise
                # pip is the last resort, so why it was asked matters as much as why it failed.
                raise GpuFleetError(f"{_none_found(query, reasons)} {error}") from error
        raise NoBuildError(f"{_none_found(query, reasons)} {self._next_step(query, source)}")

    def _ask(self, name: str, query: Query) -> Offer:
        if name in query.ruled_out:
            raise NoBuildError(query.ruled_out[name])
        if name not in self._sources:
            raise NoBuildError(f"{name} does not manage this host")
        return self._sources[name].find(query)

    def _next_step(self, query: Query, source: str) -> str:
        others = [name for name in self._sources if source not in ("auto", name)]
        for name in others:
            try:
                return f"gpu_source={name} has {self._ask(name, query).build}."
            except GpuFleetError:
                continue
        return f"{query.component.elsewhere}." if query.component.elsewhere else "Check the version and gpu_cuda."


def _none_found(query: Query, reasons: list[str]) -> str:
    wanted = f"{query.component.name}{query.specifier} for CUDA {query.cuda} on {query.platform.architecture}"
    return " ".join([f"There is no {wanted}.", *(f"{reason[0].upper()}{reason[1:]}." for reason in reasons)])
