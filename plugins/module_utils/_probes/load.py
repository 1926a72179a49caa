"""The load check: do a component's libraries load, from the right folder, and is the version the right one?"""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
from dataclasses import dataclass
from typing import Any

from .. import _versions
from .._families import FAMILIES, Family, family_of, split_name
from .._files import list_folder
from .._loader.elf import soname_of
from .._processes import run
from . import child

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
DEFAULT_TIMEOUT = 120

_DRIVER_ABSENT = re.compile(r"lib(cuda|nvidia-ml|nvdla_compiler)\.so[.0-9]*: cannot open shared object")


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    detail: str
    needs_gpu: bool = False


def check_component(
    component: str, version: str, folder: str, *, system_wide: bool, timeout: int = DEFAULT_TIMEOUT
) -> Check | None:
    """Check the component whose libraries are in `folder`. None for one with nothing to load, such as headers.

    `system_wide` loads by soname alone and without root, as any user's job would. Otherwise the folder goes on
    LD_LIBRARY_PATH, as env.sh puts it there.
    """
    name = f"load {component} {version}"
    if component == "nvcc":
        return Check(name, *_run_nvcc(os.path.join(os.path.dirname(folder), "bin", "nvcc"), version, timeout))
    if component not in FAMILIES:
        return None
    family = FAMILIES[component]
    sonames = _sonames(family, version, folder)
    if not sonames or split_name(sonames[0])[0] != family.stem:
        return Check(name, FAILED, f"{folder} has no {family.stem}.so.{_versions.major(version)}")
    question = {"libraries": sonames, "query": family.query, "as_nobody": system_wide}
    finished = run(
        [sys.executable, "-I", "-S", "-B", "-c", inspect.getsource(child), json.dumps(question)],
        timeout,
        {} if system_wide else {"LD_LIBRARY_PATH": folder},
    )
    if finished.failure or not finished.stdout.endswith("}\n"):
        return Check(name, FAILED, f"the process that loaded {sonames[0]} {finished.failure or 'ended early'}")
    return Check(name, *_judge(json.loads(finished.stdout.splitlines()[-1]), family, version, folder, sonames))


def _sonames(family: Family, version: str, folder: str) -> list[str]:
    """The family's libraries of this major, the main one first."""
    shortest: dict[str, str] = {}
    for name in sorted(list_folder(folder), key=len):
        stem, suffix = split_name(name)
        if family_of(name) is family and _versions.major(suffix) == _versions.major(version):
            shortest.setdefault(stem, soname_of(os.path.join(folder, name)) or name)
    return [shortest[stem] for stem in sorted(shortest, key=lambda stem: (stem != family.stem, stem))]


def _judge(answer: dict[str, Any], family: Family, version: str, folder: str, sonames: list[str]) -> tuple[str, str]:
    for soname, error in answer["errors"].items():
        if not _DRIVER_ABSENT.search(error):
            return FAILED, f"{soname} does not load: {error}"
    own_files = {os.path.realpath(os.path.join(folder, soname)) for soname in sonames}
    for path in answer["mapped"]:
        if family_of(os.path.basename(path)) is family and path not in own_files:
            return FAILED, f"the loader took {path}, not the copy in {folder}"
    if answer["errors"]:
        return SKIPPED, f"{', '.join(answer['errors'])} cannot load without NVIDIA's driver"
    loaded = sonames[0] if len(sonames) == 1 else f"{sonames[0]} and {len(sonames) - 1} more"
    if answer["version"] is None:
        return PASSED, f"loaded {loaded}, which gives no version to compare"
    reported = _versions.dotted(answer["version"])
    if not _versions.agree(reported, version):
        return FAILED, f"{sonames[0]} reports version {reported}, not {version}"
    return PASSED, f"loaded {loaded}, which reports {reported}"


def _run_nvcc(nvcc: str, version: str, timeout: int) -> tuple[str, str]:
    finished = run([nvcc, "--version"], timeout)
    reported = re.search(r", V([0-9.]+)", finished.stdout)
    if finished.failure or not reported:
        return FAILED, f"{nvcc} --version {finished.failure or 'gave no version'}"
    if not _versions.agree(reported.group(1), version):
        return FAILED, f"nvcc reports version {reported.group(1)}, not {version}"
    return PASSED, f"ran nvcc, which reports {reported.group(1)}"
