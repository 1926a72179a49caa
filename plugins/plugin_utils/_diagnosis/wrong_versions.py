"""A consumer gets a library in the wrong version, or in one that is known to fail beside another."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...module_utils import _versions
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import Load, LoadFault
from .._findings import fixes
from .._findings.finding import ERROR, WARNING, Finding, Rules
from .._findings.fixes import CondaInstall, Fix
from .._fixes.libraries import other_copies
from .._knowledge.pairs import Pair, pairs
from .._knowledge.specifier import Specifier
from .._model.consumers import SYSTEM, Consumer, component_of, provider_of
from .._model.evidence import line, listed
from .._model.limits import gpus_for_cuda
from .missing_libraries import conda_took_another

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
    # Another folder of the host's would bring its other libraries along, so it is only a way past an entry.
    fronts = [it for it in unused if shown["entry"] or it["origin"] == "pip"]
    proposals = [
        fixes.library_path_without(consumer, [shown["entry"]]) if shown["entry"] and unused else (),
        *(fixes.library_path_with([fixes.folder_of(it)]) for it in fronts[:1]),
        *other_copies(consumer, shown, "cudnn", f"=={_versions.shorten(consumer.built_with['cudnn'], 2)}"),
    ]
    yield Finding(
        "cudnn-older-than-build",
        ERROR,
        str(consumer.subject),
        f"{consumer.title} loads cuDNN {_versions.dotted(loaded[:3])} but was built with {_versions.dotted(built)}",
        [*consumer.show(shown), *(line("unused", _with_version(library)) for library in unused)],
        proposals=proposals,
    )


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
            proposals=_unmix(consumer, component, parts[0], strangers),
            about=f"{component} {major}",
        )


def _unmix(consumer: Consumer, component: str, first: Load, strangers: list[Load]) -> list[Fix]:
    if all(load["entry"] and load["entry"] != first["entry"] for load in strangers):
        # Removing the entry could hide other libraries, so put the complete copy's folder in front instead.
        return [fixes.library_path_with([fixes.folder_of(first)])]
    if first["entry"] and all(load["entry"] != first["entry"] for load in strangers):
        return [fixes.library_path_without(consumer, [first["entry"]])]
    newest = max((load["version"] for load in [first, *strangers]), key=_versions.parse)
    return [
        *_written_again(consumer, first),
        *other_copies(consumer, first, component, f"=={_versions.shorten(newest, 3)}"),
    ]


def _written_again(consumer: Consumer, load: Load) -> list[Fix]:
    """A framework was built with the very release that it pins, so a fault in that one means a damaged file."""
    requires = consumer.framework["requires"] if consumer.framework else []
    pins = [it["specifier"] for it in requires if it["name"] == load["package"] and not it["optional"]]
    return [
        fixes.pip_install(consumer.environment, f"{load['package']}{pin}", reinstall=True)
        for pin in pins
        if consumer.environment and pin.startswith("==") and _versions.agree(pin[2:], load["version"])
    ]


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
    load = provider_of(fault, consumer.loads)
    evidence = [line("needs", f"{fault['needed_by']} needs {', '.join(fault['details'])}")]
    culprit = "a library"
    proposals: list[Fix] = []
    if load:
        culprit = " ".join(filter(None, [os.path.basename(load["path"]), load["version"]]))
        component = component_of(os.path.basename(load["path"]))
        # nvJitLink names each symbol for the release that brought it.
        release = re.fullmatch(r"__nvJitLink\w+_([0-9]+)_([0-9]+)", fault["details"][0])
        floor = (int(release[1]), int(release[2])) if release else ()
        newer = [
            library
            for library in facts["libraries"]
            if library["soname"] == os.path.basename(load["path"]) and consumer.can_use(library)
            if _versions.parse(library["version"]) > max(_versions.parse(load["version"]), floor)
        ]
        evidence += [*consumer.show(load), *(line("unused", _with_version(library)) for library in newer)]
        proposals += [fixes.library_path_with([fixes.folder_of(library)]) for library in newer[:1]]
        if component and load["version"]:
            lowest = f">={_versions.dotted(floor)}" if floor else f">{_versions.shorten(load['version'], 4)}"
            constraint = f"{lowest},<{_versions.parse(load['version'])[0] + 1}"
            proposals += _written_again(consumer, load) if _is_its_own(consumer, needed_by) else []
            proposals += other_copies(consumer, load, component, constraint)
        elif load["entry"]:
            proposals.append(fixes.library_path_without(consumer, [load["entry"]]))
    elif fault["details"][0].startswith("iJIT_") and consumer.environment:
        culprit, is_condas = "an MKL of 2024.1 or later", consumer.environment["kind"] == "conda"
        in_conda = (CondaInstall(consumer.environment["path"], (_MKL_WITH_IJIT,)),)
        proposals = [in_conda if is_condas else fixes.pip_install(consumer.environment, _MKL_WITH_IJIT)]
    message = f"{consumer.title} loads {culprit} that lacks {fault['details'][0]}, which {user} needs"
    if load and load["origin"] not in ("pip", "conda"):
        misfit = conda_took_another(consumer, facts, [os.path.basename(load["path"])])
        if misfit:
            message, evidence, proposals = f"{message}; {misfit.cause}", [*evidence, *misfit.evidence], [misfit.fix]
    subject, about = consumer.subject or needed_by, fault["soname"] or user
    return Finding("symbol-missing", ERROR, subject, message, evidence, about=about, proposals=proposals)


def _is_its_own(consumer: Consumer, path: str) -> bool:
    """Whether the file is the framework's, or of a wheel that is as the framework pins it."""
    user = next((load for load in consumer.files.values() if load["path"] == path), None)
    return user is None or bool(_written_again(consumer, user))


def _glibc_too_old(consumer: Consumer, facts: Facts, fault: LoadFault) -> Finding:
    needed = max(fault["details"], key=lambda name: _versions.parse(name.partition("_")[2]))
    needed_by = str(fault["needed_by"])
    user = next((load for load in consumer.files.values() if load["path"] == needed_by), None)
    component = component_of(os.path.basename(needed_by))
    has = f"glibc {facts['os']['glibc']}" if needed.startswith("GLIBC_") else fault["path"]
    proposals: list[Fix] = []
    if user and component and len(_versions.parse(user["version"])) > 1:
        constraint = f">={_versions.major(user['version'])},<{_versions.shorten(user['version'], 2)}"
        proposals = other_copies(consumer, user, component, constraint)
    elif consumer.environment and consumer.framework:
        older = f"{consumer.framework['package']}<{consumer.framework['version']}"
        proposals = [fixes.pip_install(consumer.environment, older, with_dependencies=True)]
    return Finding(
        "glibc-too-old",
        ERROR,
        consumer.subject or needed_by,
        f"{consumer.title} loads {os.path.basename(needed_by)}, which needs {needed}; {has} lacks it",
        [*(consumer.show(user) if user else [line("loads", needed_by)]), line("has", str(fault["path"]))],
        about=fault["soname"] or "",
        proposals=proposals,
    )


def known_bad_pair(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    if consumer.kind == SYSTEM:  # nothing says that any one program uses both
        return
    name, version = (consumer.framework["name"], consumer.framework["version"]) if consumer.framework else ("", "")
    capabilities = [gpu["compute_capability"] for gpu in gpus_for_cuda(facts)]
    for pair in pairs():
        if not pair.concerns([name], capabilities) or (pair.several_gpus and len(capabilities) < 2):
            continue
        loads = {component: load for component in pair.when if (load := _main_load(consumer, component))}
        versions = {component: load["version"] or "" for component, load in loads.items()}
        if not pair.is_made_by(versions):
            continue
        is_refused = pair.is_refused_by(name, version)
        yield Finding(
            "known-bad-pair",
            ERROR if is_refused else WARNING,
            str(consumer.subject),
            f"{consumer.title} loads {pair.described(versions)}"
            + (", and so refuses to use the GPU: " if is_refused else ": ")
            + pair.effect,
            [
                *(text for load in loads.values() for text in consumer.show(load)),
                line("needs", " or ".join(f"{component}{its}" for component, its in pair.instead.items())),
            ],
            proposals=list(_ways_out(consumer, pair, loads)),
            about=pair.name,
        )


def _main_load(consumer: Consumer, component: str) -> Load | None:
    return consumer.cudnn() if component == "cudnn" else next(iter(consumer.found(component).values()), None)


def _ways_out(consumer: Consumer, pair: Pair, loads: Mapping[str, Load]) -> Iterator[Fix]:
    """Moves to the nearest minor that avoids the bad pair. Another major would have different file names."""
    for component, instead in pair.instead.items():
        load = loads[component]
        if (instead & Specifier.equal(_versions.major(load["version"]))).is_satisfiable():
            comparison, bound = instead.clauses[0]
            major, minor = bound[:2]
            wanted = (
                f">={_versions.dotted(bound)},<{major}.{minor + 1}" if comparison == ">=" else f">={major},{instead}"
            )
            yield from other_copies(consumer, load, component, wanted)


RULES = Rules(of_a_consumer=[cudnn_older_than_build, mixed_install, symbols_and_versions, known_bad_pair])
