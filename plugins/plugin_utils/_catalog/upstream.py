"""Where the controller gets builds from: the mirror, pip's index, and its own cache of both."""

from collections.abc import Callable
from functools import partial

from ...module_utils._model.facts import Facts
from ...module_utils._packages.managers import manager_of, packages_of
from ...module_utils._transfer.access import Access
from .._knowledge.systems import system_for
from .._run_cache import RunCache
from .apt_index import APT
from .dnf_index import DNF
from .downloads import Downloads
from .mirror import NVIDIAS_SERVER, Mirror
from .offers import Catalog, Source
from .packages import Packages
from .pip import Pip, Wheels
from .tarballs import Tarballs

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


class Upstream:
    def __init__(self, access: Access, cache: RunCache, cache_dir: str, say: Callable[[str], None]) -> None:
        self.cache = cache
        self.mirror = Mirror(access.url.rstrip("/") or NVIDIAS_SERVER, cache, access)
        self.downloads = Downloads(cache_dir, cache, access, say, self.mirror)

    def catalog(self, facts: Facts) -> Catalog:
        return catalog_for(facts, self.mirror, self.cache)
