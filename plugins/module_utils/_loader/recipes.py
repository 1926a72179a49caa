"""Plays a framework's way of loading its libraries, and then cuDNN's, on the model.

The recipes come from the controller. frameworks.yml there explains each kind of step.
"""

from __future__ import annotations

import glob
import os
import re
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from .. import _versions
from .._files import read_text
from .model import Loaded, Process

Step = Mapping[str, Any]

# cuDNN, also under the name that auditwheel gives a vendored copy: libcudnn-74a4c495.so.9.1.0.
_CUDNN_MAIN = re.compile(r"libcudnn(?:-[0-9a-f]+)?\.so\.([0-9]+)")
_CUDNN_PART = rb"libcudnn_[a-z_]{1,60}(?=\.so)"


class Installation(NamedTuple):
    site: str  # the folder that holds the framework
    sites: Sequence[str]  # sys.path
    sonames: Mapping[str, Sequence[str]]  # of each component, for the CUDA and cuDNN that it was built with


def matches(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


def play(process: Process, steps: Sequence[Step], where: Installation) -> None:
    for step in steps:
        condition = step.get("if")
        if condition and condition["contains"] not in "".join(map(read_text, matches(where.site, condition["file"]))):
            continue
        if "preload" in step:
            _preload(process, step["preload"], where)
        for path in matches(where.site, step["load"])[:1] if "load" in step else ():
            _load(process, path, step, where)


def _load(process: Process, path: str, step: Step, where: Installation) -> None:
    is_global = step.get("global", False)
    if "rescue" in step and not process.try_open(path, is_global=is_global):
        _preload(process, step["rescue"], where)
    opener = process.open(path, is_global=is_global)
    if opener is None:
        return
    for component in step.get("opens", ()):
        for soname in where.sonames.get(component, ()):
            process.open(soname, opener)
    for component in step.get("may_open", ()):
        for soname in where.sonames.get(component, ()):
            process.try_open(soname, opener)


def _preload(process: Process, components: Sequence[str], where: Installation) -> None:
    for soname in (soname for component in components for soname in where.sonames.get(component, ())):
        copies = (path for site in where.sites for path in matches(site, f"nvidia/*/lib/{soname}"))
        path = next(copies, None)
        if path:
            process.try_open(path)


def open_cudnn_parts(process: Process, optional: Sequence[str], version_of: Callable[[str], str | None]) -> None:
    """cuDNN's main library is a shim that opens the others when they are first called, each by a full search."""
    for shim in list(process.loaded):
        found = _CUDNN_MAIN.match(shim.image.soname or "")
        if found is None:
            continue
        major = int(found.group(1))
        version = _versions.parse(version_of(shim.path))[:3]
        # 9 tries libcudnn_graph.so.9.1.0, then .so.9.1, .so.9 and .so.
        longer = [f".so.{_versions.dotted(version[:length])}" for length in range(len(version), 1, -1)]
        endings = [*longer, f".so.{major}", ".so"] if major >= 9 else [f".so.{major}"]
        parts = _open_parts(process, shim, endings, major, optional)
        if "libcudnn_graph" in parts:  # which opens the engines
            _open_parts(process, parts["libcudnn_graph"], endings, major, [*optional, "libcudnn_graph"])


def _open_parts(
    process: Process, opener: Loaded, endings: Sequence[str], major: int, optional: Sequence[str]
) -> dict[str, Loaded]:
    parts = {}
    for stem in process.view.mentions(opener.image, _CUDNN_PART):
        name = next((stem + ending for ending in endings if process.finds(stem + ending, opener)), None)
        part = process.open(name or f"{stem}.so.{major}", opener) if name or stem not in optional else None
        if part:
            parts[stem] = part
    return parts
