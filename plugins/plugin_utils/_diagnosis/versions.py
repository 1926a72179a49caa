"""A consumer gets a library, but the wrong one."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._families import split_name
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import Load, LoadFault
from . import fixes
from .conda import conda_took_another
from .consumers import Consumer, component_of, neediest
from .evidence import line, listed
from .finding import ERROR, Finding
from .fixes import CondaInstall, Fix
from .rules import Rules

_SYSTEM_VERSIONS = ("GLIBC_", "GLIBCXX_", "CXXABI_", "GCC_")
_MKL_WITH_IJIT = "mkl<2024.1"  # source: pytorch/pytorch#123097


def cudnn_older_than_build(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    load = consumer.too_old_cudnn()
    if load is None:
        return
    built, loaded = _versions.parse(consumer.built_with["cudnn"]), _versions.parse(load["version"])
    main = consumer.files.get(f"libcudnn.so.{built[0]}", load)
    shown = main if _versions.agree(main["version"], load["version"]) else load
    unused = [
        library
        for library in facts["libraries"]
        if library["soname"] == f"libcudnn.so.{built[0]}" and _versions.parse(library["version"]) >= built[:2]
        if consumer.can_use(library)
    ]
    if shown["entry"] and any(library["on_loader_path"] or library["origin"] == "pip" for library in unused):
        fix = fixes.library_path_without(consumer, [shown["entry"]])
    elif shown["entry"] and unused:
        fix = fixes.library_path_with([fixes.folder_of(unused[0])])
    else:
        fix = fixes.replace_copy(consumer, shown, "cudnn", cudnn_for_all(consumer, shown["package"]))
        if shown["entry"] and shown["origin"] not in ("pip", "conda"):
            fix += fixes.library_path_without(consumer, [shown["entry"]])
    yield Finding(
        "cudnn-older-than-build",
        ERROR,
        str(consumer.subject),
        f"{consumer.title} loads cuDNN {_versions.dotted(loaded[:3])} but was built with {_versions.dotted(built)}",
        [*consumer.show(shown), *(line("unused", _with_version(library)) for library in unused)],
        fix,
    )


def cudnn_for_all(consumer: Consumer, package: str | None) -> str:
    """The cuDNN of the most demanding framework in the environment, exactly where that one names a wheel."""
    major = _versions.major(consumer.built_with["cudnn"])
    frameworks = consumer.environment["frameworks"] if consumer.environment else []
    same_major = [item for item in frameworks if _versions.major(item["built_with"]["cudnn"]) == major]
    leader = neediest(same_major, lambda item: item["built_with"]["cudnn"])
    if leader:
        for requirement in leader["requires"]:
            if requirement["name"] == package and re.fullmatch(r"==[0-9.]+", requirement["specifier"]):
                return requirement["specifier"]
    return f"=={_versions.shorten(leader['built_with']['cudnn'] if leader else major, 2)}"


def _with_version(library: Library) -> str:
    return f"{library['path']} ({_versions.shorten(library['version'], 3)})"


def mixed_install(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Load]] = defaultdict(list)
    for soname, load in consumer.files.items():
        component = component_of(soname)
        if component and len(_versions.parse(load["version"])) > 1:
            groups[component, _versions.major(load["version"])].append(load)
    for (component, major), parts in groups.items():
        # The first to load is the one that the consumer asked for.
        strangers = [load for load in parts if not _versions.agree(load["version"], parts[0]["version"])]
        if not strangers:
            continue
        by_version = {_versions.shorten(load["version"], 3): load for load in reversed([parts[0], *strangers])}
        yield Finding(
            "mixed-install",
            ERROR,
            consumer.subject or parts[0]["path"],
            f"{consumer.title} would take parts of {component} from {listed(sorted(by_version, key=_versions.parse))}",
            list(dict.fromkeys(text for load in [parts[0], *strangers[:3]] for text in consumer.show(load))),
            _unmix(consumer, component, parts[0], strangers),
            about=f"{component} {major}",
        )


def _unmix(consumer: Consumer, component: str, first: Load, strangers: list[Load]) -> Fix:
    if all(load["entry"] and load["entry"] != first["entry"] for load in strangers):
        # Taking the entry away could cost the job other libraries, so the whole copy goes in front instead.
        return fixes.library_path_with([fixes.folder_of(first)])
    if first["entry"] and all(load["entry"] != first["entry"] for load in strangers):
        return fixes.library_path_without(consumer, [first["entry"]])
    newest = max((load["version"] for load in [first, *strangers]), key=_versions.parse)
    return fixes.replace_copy(consumer, first, component, f"=={_versions.shorten(newest, 3)}")


def symbols_and_versions(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    seen = set()
    for fault in consumer.faults:
        if fault["kind"] in ("no-symbol", "no-version") and fault["soname"] not in seen:
            seen.add(fault["soname"])
            is_system = fault["kind"] == "no-version" and fault["details"][0].startswith(_SYSTEM_VERSIONS)
            yield (_glibc_too_old if is_system else _symbol_missing)(consumer, facts, fault)


def _symbol_missing(consumer: Consumer, facts: Facts, fault: LoadFault) -> Finding:
    needed_by = str(fault["needed_by"])
    user = os.path.basename(needed_by)
    load = _provider(consumer, fault)
    evidence = [line("needs", f"{fault['needed_by']} needs {', '.join(fault['details'])}")]
    culprit = "a library"
    fix: Fix = ()
    if load:
        culprit = " ".join(filter(None, [os.path.basename(load["path"]), load["version"]]))
        component = component_of(os.path.basename(load["path"]))
        newer = [
            library
            for library in facts["libraries"]
            if library["soname"] == os.path.basename(load["path"]) and consumer.can_use(library)
            if _versions.parse(library["version"]) > _versions.parse(load["version"])
        ]
        evidence += [*consumer.show(load), *(line("unused", _with_version(library)) for library in newer)]
        if newer and load["via"] not in ("rpath", "preload"):
            fix = fixes.library_path_with([fixes.folder_of(newer[0])])
        elif component and load["version"]:
            constraint = f">{_versions.shorten(load['version'], 4)},<{_versions.parse(load['version'])[0] + 1}"
            fix = fixes.replace_copy(consumer, load, component, constraint)
        elif load["entry"]:
            fix = fixes.library_path_without(consumer, [load["entry"]])
    elif fault["details"][0].startswith("iJIT_") and consumer.environment:
        culprit, is_condas = "an MKL of 2024.1 or later", consumer.environment["kind"] == "conda"
        in_conda = (CondaInstall(consumer.environment["path"], (_MKL_WITH_IJIT,)),)
        fix = in_conda if is_condas else fixes.pip_install(consumer.environment, _MKL_WITH_IJIT)
    message = f"{consumer.title} loads {culprit} that lacks {fault['details'][0]}, which {user} needs"
    if load and load["origin"] not in ("pip", "conda"):
        misfit = conda_took_another(consumer, facts, [os.path.basename(load["path"])])
        if misfit:
            message, evidence, fix = f"{message}; {misfit.cause}", [*evidence, *misfit.evidence], misfit.fix
    return Finding(
        "symbol-missing", ERROR, consumer.subject or needed_by, message, evidence, fix, about=fault["soname"] or user
    )


def _provider(consumer: Consumer, fault: LoadFault) -> Load | None:
    """A symbol with no version does not name its library, but its prefix does: __nvJitLinkCreate, libnvJitLink."""
    symbol = fault["details"][0].lstrip("_")
    loads = consumer.files
    if fault["soname"]:
        return loads.get(fault["soname"])
    stems = {soname: split_name(soname)[0].removeprefix("lib").replace("cudart", "cuda") for soname in loads}
    fitting = [soname for soname, stem in stems.items() if stem and symbol.startswith(stem)]
    return loads[max(fitting, key=lambda soname: len(stems[soname]))] if fitting else None


def _glibc_too_old(consumer: Consumer, facts: Facts, fault: LoadFault) -> Finding:
    needed = max(fault["details"], key=lambda name: _versions.parse(name.partition("_")[2]))
    needed_by = str(fault["needed_by"])
    user = next((load for load in consumer.files.values() if load["path"] == needed_by), None)
    component = component_of(os.path.basename(needed_by))
    has = f"glibc {facts['os']['glibc']}" if needed.startswith("GLIBC_") else fault["path"]
    fix: Fix = ()
    if user and component and len(_versions.parse(user["version"])) > 1:
        constraint = f">={_versions.major(user['version'])},<{_versions.shorten(user['version'], 2)}"
        fix = fixes.replace_copy(consumer, user, component, constraint)
    elif consumer.environment and consumer.framework:
        older = f"{consumer.framework['package']}<{consumer.framework['version']}"
        fix = fixes.pip_install(consumer.environment, older, with_dependencies=True)
    return Finding(
        "glibc-too-old",
        ERROR,
        consumer.subject or needed_by,
        f"{consumer.title} loads {os.path.basename(needed_by)}, which needs {needed}; {has} lacks it",
        [*(consumer.show(user) if user else [line("loads", needed_by)]), line("has", str(fault["path"]))],
        fix,
        about=fault["soname"] or "",
    )


RULES = Rules(of_a_consumer=[cudnn_older_than_build, mixed_install, symbols_and_versions])
