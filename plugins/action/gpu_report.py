# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._action import ControllerAction, run_cache
from ..plugin_utils._report.model import build_report, host_entry, reason_to_fail, write_report
from ..plugin_utils._report.terminal import summary


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "hosts": {"type": "list", "elements": "str", "required": True},
        "dir": {"type": "str", "default": "gpu-report"},
        "fail_on": {"type": "str", "choices": ["never", "error", "warning"], "default": "never"},
    }

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        entries = {}
        for host in arguments["hosts"]:
            its = variables["hostvars"][host]
            entries[host] = host_entry(its.get("gpu_result"), its.get("__gpu_failure"))
        report = build_report(run_cache().run_id(), entries, check_mode=bool(self._task.check_mode))
        self._display.display(f"\n{summary(report)}\n\n")
        path = write_report(report, arguments["dir"])
        self._display.display(f"run {report['run']}, report in {path}\n\n")
        reasons = {host: reason_to_fail(entry, arguments["fail_on"]) for host, entry in entries.items()}
        return {"path": str(path), "errors": {host: reason for host, reason in reasons.items() if reason}}
