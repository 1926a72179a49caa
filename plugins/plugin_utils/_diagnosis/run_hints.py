"""What may have made a package fail in a run, as lines of evidence and the fixes that they suggest."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...module_utils._model.environment import EnvironmentFacts, Pin
from ...module_utils._model.facts import Facts
from ...module_utils._model.workloads import Causes, NotFound
from ...module_utils._nvidia.names import is_cuda_library, is_driver_library
from ...module_utils._system.files import is_within
from .._findings import fixes
from .._findings.fixes import CondaInstall, Fix, LibraryPath, Shell
from .._fixes.extension_builds import index_of
from .._fixes.known_releases import component_in, framework_of
from .._fixes.requirements import applies, is_over, is_unmet
from .._model.consumers import component_of
from .._model.evidence import line, listed
from .._model.limits import gpus_for_cuda
from .missing_libraries import packages_with

_ESSENTIAL = ("cudart", "cudnn", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc", "nvjitlink")
_SHOWN = 3  # lines of each kind of evidence


class Hint(NamedTuple):
    text: str
    fixes: Sequence[Fix] = ()
    is_sure: bool = False  # it is a fault in any case, whatever else is wrong


def hints_from(causes: Causes, error: str, environment: EnvironmentFacts, facts: Facts) -> Iterator[Hint]:
    """The surest come first."""
    yield from _of_a_variable(causes, environment)
    absent = [it for it in causes["not_found"] if _matters(it, error, facts)]
    # The error may come from a package that is missing, whatever else is damaged. Then only both together are a fix.
    requirements = list(_of_requirements(causes, error, environment, facts))
    named = [fix for it in requirements[:1] if it.is_sure for fix in it.fixes]
    yield from _of_damage(causes, environment, named or [()])
    may_guess = not causes["damaged"] and not any(is_driver_library(it["name"]) for it in absent)
    yield from (
        Hint(it.text, it.fixes if may_guess or (it.is_sure and not causes["damaged"]) else ()) for it in requirements
    )
    others = [
        it["name"] for it in absent if not is_cuda_library(it["name"]) and it["name"] in error and "/" not in it["name"]
    ]
    for it in sorted(absent, key=lambda it: it["name"] not in error)[:_SHOWN]:
        yield Hint(line("lacks", f"{it['name']}, for {it['by']}"), [packages_with(facts, others[:1])] if others else [])
    if causes["raised_in"]:
        yield Hint(line("in", causes["raised_in"]))
    if causes["installed_last"]:
        yield Hint(line("last", f"{causes['installed_last']} was installed after the other packages that it needs"))


def _of_a_variable(causes: Causes, environment: EnvironmentFacts) -> Iterator[Hint]:
    name = causes["variable"]
    if name is None:
        return
    unset: list[Fix] = [(Shell(f"unset {name}", sets_variables=True),)] if name.isidentifier() else []
    if name == "LD_LIBRARY_PATH":  # other packages may need the rest of it
        entries = [it["path"] for it in environment["library_path"]]
        harmful = [it for it in entries if any(is_within(path, it) for path in causes["outsiders"])] or entries
        rest = tuple(it for it in entries if it not in harmful)
        unset = [(LibraryPath(rest, keeps_others=False, without=tuple(harmful)),)] if harmful else unset
    yield Hint(line("set", f"{name}; without that variable, this error goes away"), unset, is_sure=True)
    yield from (Hint(line("uses", path)) for path in causes["outsiders"][:_SHOWN])


def _of_damage(causes: Causes, environment: EnvironmentFacts, then: Sequence[Fix]) -> Iterator[Hint]:
    again = tuple(
        step
        for it in causes["damaged"]
        for step in fixes.pip_install(
            environment,
            f"{it['package']}=={it['version']}",
            reinstall=True,
            index=index_of(it["package"], it["version"]),
        )
    )
    for file in causes["damaged"][:_SHOWN]:
        text = line("file", f"{file['path']} of {file['package']} {file['version']} {file['state']}")
        yield Hint(text, [again + rest for rest in then], is_sure=True)


def _of_requirements(causes: Causes, error: str, environment: EnvironmentFacts, facts: Facts) -> Iterator[Hint]:
    unmet = _unmet(causes["requirements"], environment, facts)
    unmet = [row for row in unmet if "extra" not in row["marker"] or _is_named(row["requires"], error)]
    unmet.sort(key=lambda row: not _is_named(row["requires"], error))
    faulty = [row for row in unmet if not (_is_on_purpose(row, environment) or _is_an_extras_framework(row))]
    for requires in list(dict.fromkeys(row["requires"] for row in unmet))[:_SHOWN]:
        rows = _rows_on(requires, unmet)
        state = f"{requires} {rows[0]['installed']} is installed" if rows[0]["installed"] else "it is not installed"
        users = listed(f"{row['package']} {row['version']}" for row in rows[:_SHOWN])
        ways = _ways_to_meet(rows[0], faulty, environment) if rows[0] in faulty else []
        yield Hint(line("needs", f"{users}: {_joined(rows)}, but {state}"), ways, is_sure=_is_named(requires, error))


def _rows_on(requires: str, unmet: Sequence[Pin]) -> list[Pin]:
    rows = [row for row in unmet if row["requires"] == requires]
    return [row for row in rows if "extra" not in row["marker"]] or rows[:1]


def _joined(rows: Sequence[Pin]) -> str:
    return rows[0]["requires"] + ",".join(dict.fromkeys(it for row in rows for it in row["specifier"].split(",") if it))


def _is_on_purpose(row: Pin, environment: EnvironmentFacts) -> bool:
    """A later minor of a library works, and so does a framework's build for the GPU in place of that for the CPU."""
    has_another_build = any(it["name"] == row["requires"] != it["package"] for it in environment["frameworks"])
    is_overridden = bool(component_in(row["requires"])) and is_over(row)
    return is_overridden or (has_another_build and not row["installed"] and framework_of(row["requires"]) != "jax")


def _is_an_extras_framework(row: Pin) -> bool:
    """An extra that may never have been chosen is no reason to replace a framework, except its own framework."""
    return "extra" in row["marker"] and framework_of(row["requires"]) not in (None, framework_of(row["package"]))


def _ways_to_meet(row: Pin, unmet: Sequence[Pin], environment: EnvironmentFacts) -> list[Fix]:
    """An import stops at the first thing that is missing, so a fix brings all that the package lacks."""
    names = dict.fromkeys([row["requires"], *(it["requires"] for it in unmet if it["package"] == row["package"])])
    wanted = [_joined(_rows_on(name, unmet)) for name in names]
    owner = environment["installed"].get(row["requires"]) or environment["installed"].get(row["package"])
    if owner and owner["installer"] == "conda":
        packages = tuple(re.sub(r"^torch\b(?![-_])", "pytorch", it) for it in wanted)
        return [(CondaInstall(environment["path"], packages, tuple(environment["conda_channels"])),)]
    return [
        fixes.pip_install(environment, *wanted, with_dependencies=True),
        # If other packages need later releases than it accepts, it is the one that is out of date.
        fixes.pip_install(environment, f"{row['package']}>{row['version']}", with_dependencies=True)
        if (row["installed"] or len(wanted) > 1) and not framework_of(row["package"])
        else (),
        fixes.pip_install(environment, *wanted),
    ]


def _is_named(package: str, error: str) -> bool:
    """Leaves out the step, since `while importing jax` says nothing against that package."""
    return package.removeprefix("nvidia-").split("-cu1")[0] in error.partition(":")[2].lower().replace("_", "-")


def _unmet(requirements: Sequence[Pin], environment: EnvironmentFacts, facts: Facts) -> list[Pin]:
    """The extras that were chosen are not recorded. So theirs count only if none of them accepts what is installed."""
    in_force = []
    for row in requirements:
        extra = "".join(re.findall(r"""extra *== *['"]([^'"]+)""", row["marker"])[:1])
        if applies(row["marker"], environment, facts, extra) and not re.search("dev|test|doc|lint|^ci$", extra):
            in_force.append(row)
    met = {(row["package"], row["requires"]) for row in in_force if row["installed"] and not is_unmet(row)}
    return [
        row
        for row in in_force
        if not row["installed"] or is_unmet(row)
        if "extra" not in row["marker"] or (row["package"], row["requires"]) not in met
    ]


def _matters(library: NotFound, error: str, facts: Facts) -> bool:
    """Programs look for many optional plugins, and with no GPU the driver is rightly absent."""
    name = os.path.basename(library["name"])
    if is_driver_library(name) and not gpus_for_cuda(facts):
        return False
    return library["is_linked"] or name in error or is_driver_library(name) or component_of(name) in _ESSENTIAL
