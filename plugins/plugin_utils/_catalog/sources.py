"""The catalog of a host: its sources, in the order in which `auto` tries them."""

from __future__ import annotations

from functools import partial

from ...module_utils._model.facts import Facts
from .._knowledge.systems import system_for
from .._run_cache import RunCache
from .apt import AptPackages
from .apt_index import read_index
from .catalog import Catalog
from .mirror import Mirror
from .offers import Source
from .pip import Pip
from .tarballs import Tarballs
from .wheels import Wheels


def catalog_for(facts: Facts, mirror: Mirror, cache: RunCache) -> Catalog:
    wheels = Wheels(Pip(cache, mirror).versions)
    return Catalog({"apt": _apt(facts, mirror, cache), "tarball": Tarballs(mirror), "wheel": wheels})


def _apt(facts: Facts, mirror: Mirror, cache: RunCache) -> Source:
    described = facts["os"]
    name, system = f"{described['id']} {described['version']}", system_for(described)
    if system is None or facts["apt"] is None:
        return AptPackages(name, lambda: None, {})
    read = partial(read_index, mirror, system.folder(described["architecture"]), cache)
    return AptPackages(name, read, facts["apt"]["installed"])
