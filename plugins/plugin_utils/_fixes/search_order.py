"""Predicts where a process finds each library once some copies have come or gone, or its library path has changed.

The loader's own model needs the host's files. This one has only the facts, so it moves as few loads as it must.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._model.facts import Library
from ...module_utils._model.trace import Load, LoadFault, MissingLoad, Trace
from .._findings.fixes import folder_of
from .._model.consumers import component_of, main_soname, provider_of

_ORDER = {"preload": 0, "rpath": 0, "run": 0, "ld_library_path": 1, "runpath": 2}  # the cache comes after all these


@dataclass(frozen=True)
class SearchOrder:
    libraries: Sequence[Library]  # all that the process may use afterwards
    new: Sequence[Library]
    library_path: Sequence[str]
    in_front: Sequence[str]
    is_gone: Callable[[Load], bool]  # its file is removed or written again

    def trace(self, trace: Trace, finds: Callable[[Library], bool] = lambda _: False) -> Trace:
        """`finds` tells whether the process reaches one of NVIDIA's wheels with no help from a variable."""
        found = [load for load in trace["loads"].values() if load["path"] is not None]
        loads = {
            soname: after
            for soname, load in trace["loads"].items()
            if (after := self.load(soname, load, finds, found)) is not None
        }
        moved = {load["path"] for soname, load in trace["loads"].items() if loads.get(soname) is not load}
        # Another build of a library may need other libraries.
        rewritten = {load["path"] for load in found if self.is_gone(load)}
        return {
            "loads": {soname: it for soname, it in loads.items() if it["path"] or it["needed_by"] not in rewritten},
            "faults": [it for it in trace["faults"] if not self._is_over(it, trace, moved - {None})],
        }

    def load(
        self, soname: str, old: Load | MissingLoad, finds: Callable[[Library], bool], found: Sequence[Load] = ()
    ) -> Load | MissingLoad | None:
        """None for a library that is not NVIDIA's and whose folder has left the path. The host is taken to have one."""
        has_left = old["path"] is not None and (
            self.is_gone(old) or (old["entry"] or "") not in ("", *self.library_path)
        )
        if component_of(soname) is None:
            return None if has_left else old
        choices = [
            load
            for copy in self.libraries
            if copy["soname"] == main_soname(soname)
            for load in self._ways_to(copy, soname, old, finds, found)
            # What was within reach before has had its turn, unless what came before it has left.
            if has_left or copy in self.new or load["entry"] in self.in_front
        ]
        if old["path"] is not None and not has_left:
            choices.append(old)
        missing: MissingLoad = {"path": None, "version": None, "via": None, "needed_by": old["needed_by"]}
        return min(choices, key=self._turn) if choices else missing

    def _ways_to(
        self,
        copy: Library,
        soname: str,
        old: Load | MissingLoad,
        finds: Callable[[Library], bool],
        found: Sequence[Load],
    ) -> Iterator[Load]:
        folder = folder_of(copy)
        ways = [it["via"] for it in found if folder_of(it) == folder and it["via"] in _ORDER and not it["entry"]]
        ways += ["ld_library_path"] * (folder in self.library_path) + ["runpath"] * finds(copy)
        ways += ["rpath"] * (copy["origin"] == "conda")  # conda's Python searches its lib/ for every package
        for via in [*ways, *["cache"] * copy["on_loader_path"]]:
            yield {
                "path": os.path.join(folder, soname),
                "version": copy["version"],
                "via": via,
                "entry": folder if via == "ld_library_path" else None,
                "needed_by": old["needed_by"],
                "origin": copy["origin"],
                "package": copy["package"],
                "stub": False,
            }

    def _turn(self, load: Load) -> tuple[int, int]:
        return _ORDER.get(load["via"], 3), self.library_path.index(load["entry"]) if load["entry"] else 0

    def _is_over(self, fault: LoadFault, trace: Trace, moved: set[str | None]) -> bool:
        """Whether another file takes the place of one that it is about. The facts cannot tell what that one lacks."""
        provider = provider_of(fault, trace["loads"])
        if moved & {fault["path"], fault["needed_by"], provider and provider["path"]}:
            return True
        is_put_right = fault["kind"] in ("unloadable", "no-such-name") and component_of(fault["soname"] or "")
        return bool(is_put_right) and any(
            it["component"] == is_put_right and it["origin"] == "store" for it in self.new
        )
