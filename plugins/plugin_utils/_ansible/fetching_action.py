"""The base of actions that reach the mirror. It is apart so that the others, which run on every audit, load less."""

from __future__ import annotations

from .._catalog.access import mirror_access
from .._catalog.downloads import Downloads
from .._catalog.mirror import NVIDIAS_SERVER, Mirror
from .action import Action, run_cache


class FetchingAction(Action):
    def mirror(self) -> Mirror:
        access = mirror_access(self._templar, self.variables)
        return Mirror(access.url.rstrip("/") or NVIDIAS_SERVER, run_cache(), access)

    def downloads(self, folder: str | None = None) -> Downloads:
        folder, mirror = folder or self.variable("gpu_cache_dir", "~/.cache/gpufleet"), self.mirror()
        return Downloads(folder, run_cache(), mirror.access, self.say, mirror)
