# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._ansible.batches import Stage
from ..plugin_utils._ansible.job_action import JobAction, ending_of
from ..plugin_utils._jobs.by_name import JOBS
from ..plugin_utils._jobs.job import Job
from ..plugin_utils._jobs.result import CHANGED, UNCHANGED, UNREACHABLE, HostResult, blank_result, record_failure
from ..plugin_utils._jobs.verify import READING_JOBS
from ..plugin_utils._slips import require_no_harmful_slip


class ActionModule(JobAction):
    SENDS_CODE = True
    ARGUMENTS: ClassVar[dict[str, Any]] = {"job": {"type": "str", "required": True, "choices": [*JOBS]}}

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        name, diffs, waits = arguments["job"], [], False
        stage = Stage.of(self.variables)
        try:
            job, work = self._prepare(name, stage)
        except (GpuFleetError, AnsibleError) as error:
            result = blank_result(name)
            record_failure(result, str(error))
        else:
            result, diffs, waits = job.carry_out(work), job.diffs, job.waits_for_a_writer
        if self.variables.get("__gpu_again"):
            _add_earlier_changes(result, self.variables["gpu_result"]["changes"])
        if stage and _holds_up_later_batches(result, stage):
            stage.batch.hold_later_batches(self.connection.host)
        is_dry_run = self.check_mode or (stage and stage.is_plan)
        answer = {
            **result,
            **ending_of(result),
            "warnings": self.connection.warnings,
            "play": stage and stage.batch.play,
            "waits_for_a_writer": waits,
            "writes_a_shared_store": not is_dry_run and _writes_a_shared_store(result),
        }
        if stage and stage.is_plan:
            outcome = result["outcome"] if result["error"] else UNCHANGED
            return answer | {"will_change": result["changed"], "changed": False, "changes": [], "outcome": outcome}
        facts = {**self.connection.discovered, **({"gpufleet": result["facts"]} if result["facts"] else {})}
        return answer | {"ansible_facts": facts, "diff": diffs}

    def _prepare(self, name: str, stage: Stage | None) -> tuple[Job, Callable[[Job], None]]:
        settings = self.settings()
        if name not in READING_JOBS:
            command_line = self._task.get_variable_manager().extra_vars
            require_no_harmful_slip(command_line, self.variables, is_our_playbook=stage is not None, job=name)
        if stage and stage.is_plan:
            # The jobs that keep the host busy now will have ended once it is drained.
            settings = replace(settings, verify=False, when_busy="proceed" if stage.drains else settings.when_busy)
        elif stage and stage.stays_in_service and self._had_gpus():  # its GPUs may be busy, and that is no fault
            settings = replace(settings, verify_require_gpu=False)
        job = self.job(name, settings, dry_run=bool(stage and stage.is_plan))
        return job, JOBS[name](self.values)

    def _had_gpus(self) -> bool:
        facts = self.variables["gpu_result"]["facts"]  # of the plan
        return bool(facts["gpus"] and facts["driver"] and not facts["driver"]["smi_error"])


def _add_earlier_changes(result: HostResult, changes: list[str]) -> None:
    """On a shared store, a host may run its job twice."""
    result["changes"][:0] = changes
    if result["changes"] and result["outcome"] == UNCHANGED:
        result["changed"], result["outcome"] = True, CHANGED


def _holds_up_later_batches(result: HostResult, stage: Stage) -> bool:
    """Apart from a failure, which the playbook sees."""
    if result["status"] == UNREACHABLE:  # a host that is down from the start holds up nobody
        return result["job"] not in READING_JOBS and result["facts"] is not None
    # It stays drained until its reboot, and so would the whole fleet.
    return result["reboot_required"] and stage.drains and not (stage.is_plan or stage.stays_in_service)


def _writes_a_shared_store(result: HostResult) -> bool:
    store = result["facts"] and result["facts"]["store"]
    return bool(store and store["shared"] and not store["read_only"] and not result["error"])
