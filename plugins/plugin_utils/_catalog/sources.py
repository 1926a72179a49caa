"""The catalog of a host: its sources, in the order in which `auto` tries them."""

from __future__ import annotations

from functools import partial

from ...module_utils._managers import manager_of, packages_of
from ...module_utils._model.facts import Facts
from .._knowledge.systems import system_for
from .._run_cache import RunCache
from .apt_index import APT
from .catalog import Catalog
from .dnf_index import DNF
from .mirror import Mirror
from .offers import Source
from .packages import Packages
from .pip import Pip
from .tarballs import Tarballs
from .wheels import Wheels

INDEX_FORMATS = {"apt": APT, "dnf": DNF}


def catalog_for(facts: Facts, mirror: Mirror, cache: RunCache) -> Catalog:
    others: dict[str, Source] = {"tarball": Tarballs(mirror), "wheel": Wheels(Pip(cache, mirror).versions)}
    manager, described = manager_of(facts), facts["os"]
    if manager is None:
        return Catalog(others)
    system = system_for(described)
    read = None
    if system and system.manager == manager:
        read = partial(INDEX_FORMATS[manager].read, mirror, system.folder(described["architecture"]), cache)
    name = f"{described['id']} {described['version']}"
    return Catalog(
        {manager: Packages(manager, name, read or (lambda: None), packages_of(facts)["installed"]), **others}
    )
