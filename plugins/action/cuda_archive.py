# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import hashlib
import posixpath
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..module_utils._errors import GpuFleetError
from ..module_utils._store.request import ARCHIVES_AT_ONCE
from ..module_utils._transfer.access import split_credentials
from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.downloads import Downloads, in_mib
from ..plugin_utils._catalog.offers import Platform


class ActionModule(FetchingAction):
    """Runs the module, which fetches nothing yet. If the store lacks something, says so and runs it again."""

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        _require_no_credentials(arguments.get("archives"))
        result = self.call("cuda_archive", arguments)
        return self._install(arguments, result["wanted"]) if result.get("wanted") else result

    def _install(self, arguments: dict[str, Any], wanted: list[dict[str, Any]]) -> dict[str, Any]:
        host, start = self.target.host, time.monotonic()
        self.say(f"{host}: fetching {', '.join(map(_describe, wanted))}")
        downloads = self.downloads(arguments.get("cache_dir"))
        everything = arguments.get("download_on") == "controller"
        archives = arguments.get("archives") or []
        with ThreadPoolExecutor(ARCHIVES_AT_ONCE) as pool:
            copies = list(pool.map(lambda archive: _fetch(archive, wanted, downloads, everything), archives))

        # Hosts may share a home, and one host may have several stores.
        label = "gpufleet-" + hashlib.sha256(f"{host} {arguments.get('prefix')}".encode()).hexdigest()[:12]
        archives = [
            self._sent(item, *copy, label) if copy else item for item, copy in zip(archives, copies, strict=True)
        ]
        way = {} if everything else {"mirror_access": downloads.access.to_option()}
        result = self.call("cuda_archive", {**arguments, "archives": archives, **way})
        if result.get("wanted"):
            raise GpuFleetError("Another run changed the store while archives were being sent. Run again.")
        if not result.get("failed"):
            self.say(f"{host}: fetched and installed in {time.monotonic() - start:.1f} s")
            self._remove_earlier_copies([f"{label}-{copy[1]}" for copy in copies if copy])
        return result

    def _sent(self, archive: dict[str, Any], file: Path, sha256: str, label: str) -> dict[str, Any]:
        path = self.send(file, f"{label}-{sha256}")
        facts = {"sha256": archive.get("sha256") or sha256, "size": file.stat().st_size}
        return {**archive, **facts, "path": path, "remove": path != str(file)}

    def _remove_earlier_copies(self, names: list[str]) -> None:
        """What a run that lost its connection had sent. Now that the store has it, no other run needs it."""
        folder = self._connection._shell.tmpdir
        if names and folder:
            parent = shlex.quote(posixpath.dirname(folder.rstrip("/")))
            paths = " ".join(f"./ansible-tmp-*/{shlex.quote(name)}" for name in names)
            self._low_level_execute_command(f"cd {parent} && rm -f {paths}", sudoable=False)


def _require_no_credentials(archives: Any) -> None:
    for archive in archives if isinstance(archives, list) else ():
        url, username, _ = split_credentials(str(archive.get("url")) if isinstance(archive, dict) else "")
        if username is not None:
            raise GpuFleetError(
                f"The url {url} holds credentials, and the store keeps its URLs. "
                "Give them as the variables gpu_mirror_username and gpu_mirror_password, with gpu_mirror_url."
            )


def _describe(build: dict[str, Any]) -> str:
    return f"{build['component']} {build['version']}" + (f" ({in_mib(build['size'])})" if build["size"] else "")


def _fetch(
    archive: dict[str, Any], wanted: list[dict[str, Any]], downloads: Downloads, everything: bool
) -> tuple[Path, str] | None:
    """What is fetched comes from the task's own arguments. The host only says which of them it lacks."""
    for build in wanted:
        if (build["component"], build["version"]) == (archive["component"], str(archive.get("version"))):
            if archive.get("wheel"):
                return downloads.wheel(archive["wheel"], Platform(build["os"]["architecture"], build["os"]["glibc"]))
            if everything and archive.get("url"):
                return downloads.archive(archive["url"], archive["sha256"].lower(), int(archive.get("size") or 0))
    return None
