"""Gives a fix that runs gpu.yml the options that keep the run from being refused."""

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils import _versions
from ...module_utils._model.facts import Facts, Library
from ...module_utils._packages.managers import packages_of
from ...module_utils._system.files import is_within
from .._findings import fixes
from .._findings.fixes import Fix, InstallComponents
from .._knowledge.specifier import Specifier
from .._knowledge.tables import components, is_built_for
from .requirements import name_of, specifier_of


def with_playbook_options(fix: Fix, facts: Facts) -> Fix:
    steps = (_beside(_unmanaged(facts), step, facts) if isinstance(step, InstallComponents) else step for step in fix)
    return for_its_store(tuple(steps), facts)


def for_its_store(fix: Fix, facts: Facts) -> Fix:
    store = facts["store"]
    is_apart = store["private"] or (store["generation"] and not store["system_wide"])
    return fixes.into_store(fix, store["prefix"], system_wide=not is_apart)


def _unmanaged(facts: Facts) -> list[Library]:
    sets = packages_of(facts)["sets"]
    ours = {package["name"] for item in sets for package in item["packages"] if package["pinned"]}
    return [
        it for it in facts["libraries"] if it["origin"] not in ("pip", "conda", "store") and it["package"] not in ours
    ]


def _beside(theirs: Sequence[Library], step: InstallComponents, facts: Facts) -> InstallComponents:
    """Takes over an unmanaged copy of the same major. An unmanaged copy of another major keeps its headers."""
    cuda = step.cuda or ""
    toolkits = [it for it in facts["toolkits"] if not cuda or _versions.agree(it["version"], _versions.major(cuda))]
    for request in step.requests:
        component, wish = components().get(name_of(request)), specifier_of(request)
        if component is None:
            continue
        is_set = not component.archive
        if is_set and any(it["nvcc"] and _versions.agree(it["version"], cuda) for it in toolkits):
            continue  # that toolkit is only completed
        for library in theirs:
            name, version = library["component"], library["version"] or ""
            is_near = library["on_loader_path"] or any(is_within(library["path"], it["path"]) for it in toolkits)
            if not (is_near and (components()[name].in_toolkit if is_set else name == component.name)):
                continue
            if is_set:
                has_same_name = is_built_for(name, version, library["cuda"], _versions.major(cuda))
                is_in_the_way = has_same_name and not is_built_for(name, version, library["cuda"], cuda)
            else:
                has_same_name = (wish & Specifier.equal(_versions.major(version))).is_satisfiable()
                is_in_the_way = has_same_name and not wish.allows(version)
            if is_in_the_way:
                step = replace(step, take_over=True)
            elif not (has_same_name or is_set or component.in_toolkit) and library["headers"]:
                step = replace(step, headers=False)
    return replace(step, headers=True) if step.take_over else step
