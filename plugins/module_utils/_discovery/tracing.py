"""Runs the loader's model for frameworks and programs, and converts the results to facts."""

from __future__ import annotations

import os
import re
from typing import Iterator, Sequence

from .._loader.late import open_late
from .._loader.model import NOT_FOUND, UNLOADABLE, Fault, Loaded, Process
from .._loader.recipes import play
from .._loader.view import Image, View
from .._model.environment import FrameworkTrace
from .._model.trace import Load, LoadFault, MissingLoad, Trace
from .._nvidia.families import family_of, split_name
from .._nvidia.names import is_nvidia_library
from .frameworks import Framework, Rules
from .identity import library_version
from .libraries import is_named_for
from .owners import Owner, Owners
from .shell import ShellEnvironment

DRIVER = "libcuda.so.1"

_NVIDIA_SYMBOLS = ("cu", "__cu", "nccl", "nvrtc", "nvJitLink", "__nvJitLink")
_MAX_DETAILS = 5


def _symbols_of(image: Image) -> tuple[str, ...]:
    # conda's torch gets MKL from a separate package, which may have been upgraded past what torch needs.
    of_mkl = (
        ("iJIT_", "mkl_")
        if any(name.startswith("libmkl_") for name in image.needed) and "torch" in (image.soname or "")
        else ()
    )
    return (*(_NVIDIA_SYMBOLS if any(map(family_of, image.needed)) else ()), *of_mkl)


class Tracer:
    def __init__(self, view: View, owners: Owners, rules: Rules) -> None:
        self.view, self._owners, self._rules = view, owners, rules
        self._versions: dict[str, str | None] = {}
        self._described: dict[Loaded, Load] = {}  # forked processes share what was loaded before

    def frameworks(
        self, frameworks: Sequence[Framework], python: str | None, sites: Sequence[str], shell: ShellEnvironment
    ) -> dict[str, FrameworkTrace]:
        """Traces each framework alone, and again after each other framework whose import changes the result."""
        on_gpu = [item for item in frameworks if item.built_with["cuda"] and "import" in item.rule]
        if not on_gpu:
            return {}
        start = Process(self.view, python, shell.variables, _symbols_of)
        start.faults = []  # ignore the interpreter's own faults
        imported = {item.name: self._play(start, item, "import", sites) for item in on_gpu}
        traces: dict[str, FrameworkTrace] = {}
        for item in on_gpu:
            alone = self.describe(self._finish(self._play(imported[item.name], item, "use", sites)))
            after = {}
            for other in on_gpu:
                first = imported[other.name]
                if other is not item and not first.faults and any(map(_is_nvidia, first.loaded)):
                    both = self._play(self._play(first, item, "import", sites), item, "use", sites)
                    trace = self.describe(self._finish(both))
                    if _files(trace, alone) != _files(alone, alone) or trace["faults"] != alone["faults"]:
                        after[other.name] = trace
            for call, steps in item.rule.get("calls", {}).items():
                called = imported[item.name].fork()
                play(called, steps, item.installation(sites, self._rules))
                if len(called.loaded) > len(imported[item.name].loaded):
                    after[call] = self.describe(self._finish(self._play(called, item, "use", sites)))
            traces[item.name] = {**alone, "after": after}
        return traces

    def binary(self, path: str, shell: ShellEnvironment) -> Trace:
        is_library = bool(re.search(r"\.so(\.|$)", os.path.basename(path)))
        process = Process(self.view, None if is_library else path, shell.variables, _symbols_of)
        if is_library:
            process.open(path)
        return self.describe(self._finish(process), everything=True)

    def system(self, sonames: Sequence[str], shell: ShellEnvironment) -> Trace:
        """What a program with no search path of its own gets when it opens each of these."""
        process = Process(self.view, None, shell.variables, _symbols_of)
        for soname in sonames:
            process.open(soname)
        return self.describe(self._finish(process))

    def process(
        self, framework: Framework | None, python: str | None, sites: Sequence[str], shell: ShellEnvironment
    ) -> Process:
        """Models the interpreter after it has imported and used `framework`, if any. Extensions load into this."""
        process = Process(self.view, python, shell.variables, _symbols_of)
        process.faults = []
        for stage in ("import", "use"):
            process = self._play(process, framework, stage, sites) if framework else process
        return process

    def _play(self, start: Process, framework: Framework, stage: str, sites: Sequence[str]) -> Process:
        process = start.fork()
        play(process, framework.rule.get(stage, ()), framework.installation(sites, self._rules))
        return process

    def _finish(self, process: Process) -> Process:
        open_late(process, self._rules, self._version)
        process.try_open(DRIVER)
        return process

    def describe(self, process: Process, *, everything: bool = False) -> Trace:
        loads: dict[str, Load | MissingLoad] = {}
        for item in process.loaded:
            if item is not process.program and (everything or _is_nvidia(item)):
                soname = _key(item)
                # If the soname is already listed, this file was opened by its path or under another name.
                if item not in self._described:
                    self._described[item] = self._load(item)
                loads.setdefault(soname if soname not in loads else item.name, self._described[item])
        replaced = list(self._replaced(process))
        # What the wrong library asks for is no need of the job's.
        own = [it for it in process.faults if not (it.user and any(it.user.path == bad.path for bad in replaced))]
        for fault in own:
            if fault.kind == NOT_FOUND:
                missing: MissingLoad = {"path": None, "version": None, "via": None, "needed_by": _user(fault)}
                loads.setdefault(fault.name, missing)
        faults = [*(fault for fault in own if fault.kind != NOT_FOUND), *replaced]
        return {"loads": loads, "faults": list(map(self._fault, faults))}

    def _replaced(self, process: Process) -> Iterator[Fault]:
        """The loader takes any library under the right name, so such a job fails only once it calls that library."""
        for item in filter(_is_nvidia, process.loaded):
            name, soname = os.path.basename(item.path), item.image.soname or "a library with no soname"
            if not is_named_for(name, soname) and self._owners.was_replaced(tidy(item.path)):
                yield Fault(UNLOADABLE, name, item.user, item.path, [f"it has been overwritten with {soname}"])

    def _load(self, item: Loaded) -> Load:
        path = tidy(item.path)
        owner = self._owner(path) if _is_nvidia(item) else None
        return {
            "path": path,
            "version": self._version(path) if owner else None,
            "via": item.via,
            "entry": item.folder if item.via == "ld_library_path" else None,
            "needed_by": tidy(item.user.path) if item.user and item.via != "preload" else None,
            "origin": owner.origin if owner else None,
            "package": owner.package if owner else None,
            "stub": is_stub(path),
        }

    def _fault(self, fault: Fault) -> LoadFault:
        return {
            "kind": fault.kind,
            "soname": fault.name or None,
            "path": fault.path and tidy(fault.path),
            "needed_by": _user(fault),
            "details": list(fault.details[:_MAX_DETAILS]),
            "wheel": self._owners.wheel_of(tidy(fault.path)) if fault.kind == UNLOADABLE and fault.path else None,
        }

    def _owner(self, path: str) -> Owner:
        return Owner("store") if self.view.planned_version(path) else self._owners.of(path)

    def _version(self, path: str) -> str | None:
        if path not in self._versions:
            self._versions[path] = self.view.planned_version(path) or library_version(path, self._owners)
        return self._versions[path]


def tidy(path: str) -> str:
    """Removes `..` from the path, if the result is still in the same folder."""
    short = os.path.normpath(path)
    try:
        return short if short == path or os.path.samefile(os.path.dirname(short), os.path.dirname(path)) else path
    except (OSError, ValueError):
        return short if os.path.realpath(short) == os.path.realpath(path) else path  # a folder that is only planned


def is_stub(path: str) -> bool:
    return os.path.isfile(path) and os.path.basename(os.path.dirname(os.path.realpath(path))) == "stubs"


def _is_nvidia(item: Loaded) -> bool:
    return is_nvidia_library(os.path.basename(item.path)) and ".cpython" not in item.path


def _key(item: Loaded) -> str:
    """Returns the name that was requested. A hand-made link can make it differ from the soname."""
    name = os.path.basename(item.name)
    is_plain = "/" not in item.name and "." not in split_name(name)[1] and not name.startswith("libcudnn_")
    return name if is_plain or not item.image.soname else item.image.soname


def _files(trace: Trace, of: Trace) -> list[str | None]:
    return [trace["loads"][soname]["path"] if soname in trace["loads"] else None for soname in of["loads"]]


def _user(fault: Fault) -> str | None:
    return tidy(fault.user.path) if fault.user else None
