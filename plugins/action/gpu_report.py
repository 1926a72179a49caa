# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._ansible.action import ControllerAction, run_cache
from ..plugin_utils._report.files import as_json, write_report
from ..plugin_utils._report.model import Inventory, build_report, host_entry, reasons_to_fail
from ..plugin_utils._report.query import query
from ..plugin_utils._report.terminal import summary


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "hosts": {"type": "list", "elements": "str", "required": True},
        "dir": {"type": "str", "default": "gpu-report"},
        "fail_on": {"type": "str", "choices": ["never", "error", "warning"], "default": "never"},
        "groups": {"type": "list", "elements": "str", "default": []},
        "labels": {"type": "dict", "default": {}},
        "query": {"type": "str"},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        entries = {}
        for host in arguments["hosts"]:
            its = self.variables["hostvars"].raw_get(host)  # a result is data, and templating it again is slow
            entries[host] = host_entry(its.get("gpu_result"), its.get("__gpu_failure"))
        groups, alike = self.variables["groups"], [name.strip() for name in arguments["groups"] if name.strip()]
        labels = {str(name): str(value) for name, value in arguments["labels"].items()}
        inventory = Inventory(groups, self.target.inventories, alike, labels)
        report = build_report(run_cache().run_id(), entries, inventory, check_mode=bool(self._task.check_mode))
        self._display.display(f"\n{summary(report)}\n\n")
        folder = write_report(report, arguments["dir"])
        self._display.display(f"run {report['run']}, report in {folder}/report.html, .json and .csv\n\n")
        for name in set(alike) - set(groups):
            raise GpuFleetError(f"gpu_report_groups has {name!r}, which is no group. Choose from {', '.join(groups)}.")
        result = {"path": str(folder / "report.json"), "errors": reasons_to_fail(report, arguments["fail_on"])}
        if arguments["query"]:
            result["answer"] = query(report, arguments["query"])
            self._display.display(as_json(result["answer"]))
        return result
