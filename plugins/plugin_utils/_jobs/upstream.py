"""Where the controller gets builds from: the mirror, pip's index, and its own cache of both."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._model.facts import Facts
from ...module_utils._transfer.access import Access
from .._catalog.catalog import Catalog
from .._catalog.downloads import Downloads
from .._catalog.mirror import NVIDIAS_SERVER, Mirror
from .._catalog.offers import Platform
from .._catalog.pip import Pip
from .._catalog.sources import catalog_for
from .._run_cache import RunCache


class Upstream:
    def __init__(self, access: Access, cache: RunCache, cache_dir: str, say: Callable[[str], None]) -> None:
        self.cache = cache
        self.mirror = Mirror(access.url.rstrip("/") or NVIDIAS_SERVER, cache, access)
        self.downloads = Downloads(cache_dir, cache, access, say, self.mirror)

    def catalog(self, facts: Facts) -> Catalog:
        return catalog_for(facts, self.mirror, self.cache)

    def wheel_versions(self, project: str, platform: Platform) -> list[str]:
        return Pip(self.cache, self.mirror).versions(project, platform)
