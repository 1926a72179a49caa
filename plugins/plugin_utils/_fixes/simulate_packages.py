"""The facts of an environment's packages, once some have come or gone."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
from ...module_utils._model.environment import (
    CUDA,
    Base,
    Clobbered,
    EnvironmentFacts,
    Extension,
    FrameworkFacts,
    NvidiaPackage,
)
from ...module_utils._model.facts import Library
from ...module_utils._model.trace import Load, LoadFault, MissingLoad, Trace
from ...module_utils._nvidia.names import is_nvidia_wheel
from .._knowledge.tables import table
from .._model.consumers import component_of, rule_of
from .known_releases import Build, build_of, component_in, framework_of
from .outcome import Coming, Outcome, versions_in
from .requirements import pins_of
from .search_order import SearchOrder

_MISSING: MissingLoad = {"path": None, "version": None, "via": None, "needed_by": None}
_NAMED_FOR_CUDA = re.compile(r"_cuda([0-9]{2})([0-9])\b[^/]*\.so$")  # as in libbitsandbytes_cuda126.so


def with_packages(environment: EnvironmentFacts, outcome: Outcome, search: SearchOrder) -> EnvironmentFacts:
    leaving = {*outcome.wanted.removed, *outcome.coming}
    frameworks = list(filter(None, (_framework(it, environment, outcome, search) for it in environment["frameworks"])))
    extensions = list(filter(None, (_extension(it, frameworks, outcome, search) for it in environment["extensions"])))
    wheels: list[NvidiaPackage] = [
        {"name": name, "version": it.version or "", "origin": "pip"}
        for name, it in outcome.coming.items()
        if is_nvidia_wheel(name)
    ]
    same = [it["name"] for it in frameworks if any(_is_the_same_build(it, old) for old in environment["frameworks"])]
    return {
        **environment,
        "frameworks": frameworks,
        # Nothing is known of where a new build looks for its compiler and headers.
        "xla": [it for it in environment["xla"] if it["framework"] in same],
        "cupy": environment["cupy"] if "cupy" in same else None,
        "extensions": extensions,
        "gpu_packages": [it for it in environment["gpu_packages"] if it["package"] not in leaving],
        "packages": [*(it for it in environment["packages"] if it["name"] not in leaving), *wheels],
        "pins": outcome.pins_after(environment["pins"], environment),
        "clobbered": list(_clobbered(environment, outcome, search.libraries)),
    }


def _is_the_same_build(one: FrameworkFacts, other: FrameworkFacts) -> bool:
    return (one["package"], one["version"], one["built_with"]) == (
        other["package"],
        other["version"],
        other["built_with"],
    )


def _finds(framework: FrameworkFacts) -> Callable[[Library], bool]:
    """A framework looks for the wheels that it requires, unless the job has to ask it to."""
    rule = rule_of(framework)
    named = {framework["package"], *(it["name"] for it in framework["requires"] if "calls" not in rule)}
    finds_all = "finds_wheels" in rule and is_in_span(framework["version"], rule["finds_wheels"])
    return lambda copy: copy["origin"] == "pip" and (finds_all or copy["package"] in named)


def _framework(
    old: FrameworkFacts, environment: EnvironmentFacts, outcome: Outcome, search: SearchOrder
) -> FrameworkFacts | None:
    """None if it is gone, or if nothing is known of what takes its place."""
    rule, wanted = rule_of(old), outcome.wanted
    if any(rule.get("conda", {}).get("gpu") in step.packages for step in wanted.in_conda.values()):
        return None
    present = [it for it in [*outcome.coming, old["package"]] if it in outcome.coming or it not in wanted.removed]
    package = next((it for pattern in rule["distributions"] for it in present if re.fullmatch(pattern, it)), None)
    if package is None:
        return None
    coming = outcome.coming.get(package)
    if coming and _is_another_build(old, package, coming, environment):
        build = coming.version and build_of(old["name"], package, coming.version, coming.label)
        return _new_framework(old, package, coming, build, search) if build else None

    def trace(before: Trace) -> Trace:
        after = search.trace(before, _finds(old))
        return {**after, "faults": [fault for fault in after["faults"] if not _is_rewritten(fault, outcome)]}

    return {**old, **trace(old), "after": {name: trace(it) for name, it in old["after"].items()}}


def _is_another_build(old: FrameworkFacts, package: str, coming: Coming, environment: EnvironmentFacts) -> bool:
    """The facts of a framework that another wheel was written over are those of the other wheel's files."""
    rows = [row for row in environment["clobbered"] if package in row["packages"] and len(row["packages"]) > 1]
    is_the_same = (package, coming.version) == (old["package"], versions_in(environment).get(package))
    return not is_the_same or any(row["on_disk"] != package for row in rows)


def _is_rewritten(fault: LoadFault, outcome: Outcome) -> bool:
    return fault["kind"] == "unloadable" and (fault["wheel"] or "").partition("==")[0] in outcome.coming


def _new_framework(
    old: FrameworkFacts, package: str, coming: Coming, build: Build, search: SearchOrder
) -> FrameworkFacts:
    pins = [pin for pin in pins_of(package, "", coming.requires) if pin["requires"].startswith("nvidia")]
    new: FrameworkFacts = {
        **old,
        "package": package,
        "version": str(coming.version).partition("+")[0],
        "origin": "pip",
        "built_for": CUDA,
        "built_with": {"cuda": build.cuda, "cudnn": build.cudnn},
        "architectures": build.architectures,
        "unread": [],
        "requires": [
            {"name": it["requires"], "specifier": it["specifier"], "optional": "extra" in it["marker"]} for it in pins
        ],
        "faults": [],
        "after": {},
    }
    sonames = table("frameworks")["sonames"].get(_versions.major(build.cuda), {})
    used = [name for name in table("builds")[old["name"]]["uses"] if name in sonames]
    if old["built_with"]["cuda"]:
        used = [name for name in used if name in map(component_of, old["loads"])]
    names = [sonames[name][0] for name in used] + [f"libcudnn.so.{_versions.major(build.cudnn)}"] * bool(build.cudnn)
    # A new build has seen none of the copies yet. A framework that brings its wheels also loads those that they bring.
    fresh = SearchOrder(search.libraries, search.libraries, search.library_path, search.in_front, search.is_gone)
    finds = (lambda copy: copy["origin"] == "pip") if pins else _finds(new)
    loads: dict[str, Load | MissingLoad] = {name: fresh.load(name, _MISSING, finds) or _MISSING for name in names}
    driver = {name: it for name, it in old["loads"].items() if name == "libcuda.so.1" and it["path"]}
    return {**new, "loads": {**loads, **driver}}


def _extension(
    old: Extension, frameworks: Sequence[FrameworkFacts], outcome: Outcome, search: SearchOrder
) -> Extension | None:
    package, wanted = old["package"], outcome.wanted
    step = wanted.packages.get(package) or wanted.packages.get(old["folder"] or "")
    coming = outcome.coming.get(package)
    base = old["base"] and _base(old["base"], frameworks, outcome)
    is_condas = old["origin"] == "conda" and bool(wanted.in_conda)  # its solver moves what has to move
    if (
        (package in wanted.removed and not coming)
        or is_condas
        or (step and step.from_source)
        or (old["base"] and not base)
    ):
        return None
    if coming and not _is_the_same_wheel(coming, old["version"]):
        shipped = sorted(
            {f"{found[1]}.{found[2]}" for it in coming.files or () if (found := _NAMED_FOR_CUDA.search(it))}
        )
        lacks_one = base and not any(_versions.agree(it, base["cuda"]) for it in shipped)
        return {
            **old,
            "version": coming.version or old["version"],
            "base": base,
            "cuda": None,
            "shipped_for": shipped if lacks_one else [],
            "architectures": [],
            "loads": {},
            "faults": [],
        }
    trace = search.trace(old)
    faults = [
        it for it in trace["faults"] if not (_is_rewritten(it, outcome) or (coming and it["kind"] == "unloadable"))
    ]
    if base and old["base"] and base["is_linked"] and not old["is_brought"]:
        release, before = (_versions.shorten(it["version"], 2) for it in (base, old["base"]))
        faults += [_built_for_another(old)] if before and release != before else []
    return {**old, "base": base, "loads": trace["loads"], "faults": faults}


def _is_the_same_wheel(coming: Coming, installed: str) -> bool:
    return coming.version == installed and (coming.label is None or installed.endswith(f"+{coming.label}"))


def _base(old: Base, frameworks: Sequence[FrameworkFacts], outcome: Outcome) -> Base | None:
    """None if nothing is known of the framework afterwards."""
    new = next((it for it in frameworks if it["name"] == old["name"]), None)
    if new is None:
        return old if old["version"] is None and old["name"] not in map(framework_of, outcome.coming) else None
    coming = outcome.coming.get(new["package"])
    if coming is None or coming.version == old["version"]:
        return old
    return {**old, "version": coming.version, "cuda": new["built_with"]["cuda"], "cxx11_abi": None}


def _built_for_another(extension: Extension) -> LoadFault:
    """A framework's C++ interface changes with each minor release."""
    return {
        "kind": "no-symbol",
        "soname": None,
        "path": None,
        "needed_by": extension["package"],
        "details": ["torch_"],
        "wheel": None,
    }


def _clobbered(environment: EnvironmentFacts, outcome: Outcome, libraries: Sequence[Library]) -> Iterator[Clobbered]:
    for row in environment["clobbered"]:
        staying = {name: it for name, it in row["packages"].items() if name not in outcome.wanted.removed}
        written = [name for name in row["packages"] if name in outcome.coming]
        if len(staying) == len(row["packages"]) and not written:
            yield row
        elif len(staying) > 1 or (staying and not written):  # uninstalling one deletes the files that it shares
            yield {**row, "packages": staying, "gone": not written, "on_disk": next(iter(written), None)}
    present = {name: it for name, it in versions_in(environment).items() if name not in outcome.wanted.removed}
    for project, coming in outcome.coming.items():
        for twin in () if project in present else _twins(project, present, libraries):
            path = next((it["path"] for it in libraries if it["package"] == project), project)
            packages = {twin: present[twin], project: coming.version or ""}
            yield {"path": path, "packages": packages, "gone": False, "on_disk": project}


def _twins(project: str, present: Mapping[str, str], libraries: Sequence[Library]) -> list[str]:
    """The installed wheels that have files of the same names."""
    if component_in(project):
        own = {(os.path.dirname(it["path"]), it["soname"]) for it in libraries if it["package"] == project}
        others = [it["package"] for it in libraries if (os.path.dirname(it["path"]), it["soname"]) in own]
        return [name for name in present if name in others]
    framework = framework_of(project)  # JAX is several wheels that go together
    return [name for name in present if framework_of(name) == framework] if framework not in (None, "jax") else []
