# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from functools import partial
from typing import Any

from ..plugin_utils._ansible.action import run_cache
from ..plugin_utils._ansible.job_action import JobAction
from ..plugin_utils._jobs.readers import Readers

_ALL_GENERATIONS = 1 << 30


class ActionModule(JobAction):
    """Tells a shared store what its read-only hosts use, so that other controllers know it too. It is private."""

    SENDS_CODE = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        settings, store = self.settings(), self.variables["gpu_result"]["facts"]["store"]
        readers = Readers(settings.cache_dir)
        options = {"prefix": store["prefix"], "system_wide": settings.system_wide, "keep_generations": _ALL_GENERATIONS}
        with run_cache().exclusive(f"readers of {store['id']}"):
            if any(link["store"] == store["id"] for link in readers.waiting()):
                # If this fails, the links go on waiting for the next run.
                readers.carry(partial(self.call, "cuda_archive"), options)
        return {}
