"""A host whose loader and whose store have parted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from ...module_utils._model.records import StoredBuild
from .._knowledge.tables import components
from .evidence import line
from .finding import ERROR, INFO, Finding
from .fixes import Fix, InstallComponents, shell


def loader_leads_nowhere(facts: Facts) -> Iterator[Finding]:
    named, store = facts.get("loader_file"), facts["store"]
    if named and named["leads_nowhere"]:
        is_there = named["prefix"] == store["prefix"] and store["builds"]
        advice = (
            f"mount {named['prefix']} if it is on the network; else run gpu.yml with that gpu_prefix, or uninstall.yml"
        )
        yield Finding(
            "store-unreachable",
            ERROR,
            named["path"],
            f"the loader is told to use {named['folder']}, which is not there, so jobs lose those libraries",
            [line("file", named["path"]), *([] if is_there else [line("next", advice)])],
            _following(store["builds"]) if is_there else (),
        )


def missing_from_the_cache(facts: Facts) -> Iterator[Finding]:
    named = facts.get("loader_file")
    if named and named["not_in_cache"]:
        yield Finding(
            "store-unreachable",
            ERROR,
            named["path"],
            f"the loader's cache lacks {named['folder']}, so jobs do not get those libraries",
            [line("cause", "ldconfig last ran while the store was not mounted, or a run was cut short")],
            shell("sudo", "ldconfig"),
        )


def behind_the_store(facts: Facts) -> Iterator[Finding]:
    """That is how a rolling upgrade looks half-way, and the host works, so it is no warning."""
    store = facts["store"]
    linked = store.get("linked")
    if linked and linked["generation"] != store["generation"]:
        yield Finding(
            "store-behind",
            INFO,
            store["prefix"],
            f"the store in {store['prefix']} has changed, and this host has not followed yet",
            [line("loads", _describe(linked["builds"])), line("store", _describe(store["builds"]))],
            _following(store["builds"]),
        )


def _describe(builds: Sequence[StoredBuild]) -> str:
    return ", ".join(f"{build['component']} {build['version']}" for build in builds) or "nothing"


def _following(builds: Sequence[StoredBuild]) -> Fix:
    """Any request that the store already meets links the host to all of it."""
    named = [it for it in builds if it["component"] in components() and not components()[it["component"]].part]
    if not named:
        return ()
    request = f"{named[0]['component']}=={named[0]['version']}"
    return (InstallComponents((request,), _versions.major(named[0]["cuda"]), headers=named[0]["dev"]),)
