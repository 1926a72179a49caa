"""A libcuda that is not the driver's own, as cuda-compat brings one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Load
from . import fixes
from .cause import comment_out, place_of
from .consumers import FRAMEWORK, PROGRAM, SYSTEM, Consumer, consumers_of
from .driver_health import libraries_differ_from_module
from .evidence import line
from .finding import ERROR, Finding
from .fixes import Fix

_NO_FORWARD_COMPATIBILITY = re.compile(r"GeForce|TITAN", re.IGNORECASE)


def wrong_libcuda(facts: Facts) -> Iterator[Finding]:
    """One line in a profile or in ld.so.conf reaches every consumer, and is one finding."""
    driver = facts["driver"]
    if driver is None or (facts["machine"] and facts["machine"]["confinement"] == "wsl"):
        return
    seen: set[str] = set()
    for consumer in [*consumers_of(facts, SYSTEM), *consumers_of(facts, FRAMEWORK, PROGRAM)]:
        load = consumer.files.get("libcuda.so.1")
        if load is None or load["stub"] or load["path"] in seen or "." not in (load["version"] or ""):
            continue
        seen.add(load["path"])
        is_compat = "compat" in f"{os.path.dirname(load['path'])} {load['package']}"
        problem = _why_it_fails(facts, str(load["version"]), driver["version"])
        if not problem or (not is_compat and libraries_differ_from_module(driver)):
            continue
        who, whose = consumer.title if consumer.subject else "every CUDA program", "cuda-compat's" if is_compat else "a"
        fix, evidence = _taken_off_the_path(facts, consumer, load)
        message = f"{who} would load {whose} libcuda {load['version']}, {problem}"
        subject, evidence = consumer.subject or load["path"], [*consumer.show(load), *evidence]
        if is_compat:
            yield Finding("compat-misused", ERROR, subject, message, evidence, fix, about=load["path"])
        else:
            yield Finding("driver-mismatch", ERROR, subject, message, evidence, fix, about=load["path"])


def _why_it_fails(facts: Facts, libcuda: str, driver: str) -> str | None:
    if _versions.agree(libcuda, driver):
        return None
    if _versions.parse(libcuda) < _versions.parse(driver):
        return f"which is older than driver {driver} (error 803)"
    names = [gpu["name"] for gpu in facts["gpus"] if _NO_FORWARD_COMPATIBILITY.search(gpu["name"])]
    return f"which is newer than driver {driver}; the {names[0]} does not allow that (error 804)" if names else None


def _taken_off_the_path(facts: Facts, consumer: Consumer, load: Load) -> tuple[Fix, list[str]]:
    if load["entry"]:
        return fixes.library_path_without(consumer, [load["entry"]]), []
    install = facts["machine"]["install"] if facts["machine"] else None
    if install is None or load["via"] != "cache" or len(install["libcuda"]) < 2:  # no other would take its place
        return (), []
    lines = [it for it in install["ld_so_conf"] if os.path.normpath(it["text"]) == os.path.dirname(load["path"])]
    edits = tuple(step for it in lines for step in comment_out(it["file"], it["line"]))
    evidence = [line("listed", f"{it['text']} in {place_of(it)}") for it in lines]
    return (edits + fixes.shell("sudo", "ldconfig") if edits else ()), evidence
