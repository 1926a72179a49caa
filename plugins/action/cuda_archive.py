# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._catalog.downloads import Downloads
from ..plugin_utils._catalog.offers import Platform


class ActionModule(ActionBase):
    """Runs the module. If the store lacks something that only the controller fetches, sends it and runs it again."""

    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = dict(self._task.args)
        try:
            result = self._call(arguments, task_vars)
            if result.get("wanted"):
                downloads = Downloads(arguments.get("cache_dir", "~/.cache/gpufleet"))
                archives = [self._provide(item, result["wanted"], downloads) for item in arguments["archives"]]
                result = self._call({**arguments, "archives": archives}, task_vars)
            if result.get("wanted"):
                raise GpuFleetError("Another run changed the store while archives were being sent. Run again.")
        except GpuFleetError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _call(self, arguments: dict[str, Any], task_vars: dict[str, Any] | None) -> dict[str, Any]:
        return dict(self._execute_module("gpufleet.cuda.cuda_archive", module_args=arguments, task_vars=task_vars))

    def _provide(self, archive: dict[str, Any], wanted: list[dict[str, Any]], downloads: Downloads) -> dict[str, Any]:
        """What is fetched comes from the task's own arguments. The host only says which of them it lacks."""
        for build in wanted:
            if (build["component"], build["version"]) == (archive["component"], str(archive["version"])):
                if archive.get("wheel"):
                    platform = Platform(build["os"]["architecture"], build["os"]["glibc"])
                    file, sha256 = downloads.wheel(archive["wheel"], platform)
                else:
                    file, sha256 = downloads.archive(archive["url"], archive["sha256"].lower())
                return {**archive, "path": self._send(file, sha256), "sha256": archive.get("sha256") or sha256}
        return archive

    def _send(self, file: Path, name: str) -> str:
        if self._connection.transport in ("local", "ansible.builtin.local") and not self._is_become_unprivileged():
            return str(file)
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        remote = str(self._transfer_file(str(file), shell.join_path(folder, name)))
        self._fixup_perms2([folder, remote], execute=False)
        return remote
