# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar, cast

from ..module_utils._errors import GpuFleetError
from ..module_utils._model.facts import Facts
from ..plugin_utils._ansible.action import run_cache
from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.downloads import in_mib
from ..plugin_utils._catalog.sources import catalog_for
from ..plugin_utils._knowledge.tables import table
from ..plugin_utils._planning import forecast
from ..plugin_utils._planning.host import Host
from ..plugin_utils._planning.lock import LockFile
from ..plugin_utils._planning.plan import Plan
from ..plugin_utils._planning.planner import make_plan
from ..plugin_utils._planning.suggestion import suggestion
from ..plugin_utils._settings import Settings


class ActionModule(FetchingAction):
    """It goes to the host only to ask what a plan that changes something would break."""

    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "settings": {"type": "dict", "required": True},
        "facts": {"type": "dict", "required": True},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        settings, facts = Settings.from_result(arguments["settings"]), arguments["facts"]
        lock = LockFile(settings.lock_file, run_cache()) if settings.lock_file else None
        locked = lock.catalog(facts["os"], settings.mirror_url) if lock else None
        plan = make_plan(settings, facts, locked or catalog_for(facts, self.mirror(), run_cache()))
        if not plan.request:
            return {**plan.as_result(), "notes": [suggestion(facts, self.target)]}

        afterwards = self._as_it_would_be(plan, facts, settings)
        broken = forecast.breakage(facts, afterwards)
        plan.notes += forecast.in_vain(plan, afterwards, self.target)
        if broken and not settings.allow_breakage:
            return {**plan.as_result(), "failed": True, "msg": forecast.refusal(broken)}
        plan.notes += [f"As gpu_allow_breakage allows, afterwards {error.message}." for error in broken]
        if lock and not locked and settings.state == "present" and not self._task.check_mode:
            platform, downloads = Host(facts).platform, self.downloads()
            lock.record(facts["os"], plan, lambda wheel: downloads.wheel(wheel, platform)[1])
            plan.notes.append(f"These builds are now locked in {lock.path}.")
        for step in plan.steps if not self._task.check_mode else ():
            if step.package_set and step.size:
                self.say(f"{self.target.host}: apt will fetch {step.component} {step.version} ({in_mib(step.size)})")
        return plan.as_result()

    def _as_it_would_be(self, plan: Plan, facts: Facts, settings: Settings) -> Facts:
        planned = forecast.planned_files(plan, facts, settings)
        if not planned:
            return facts
        where = {key: getattr(settings, key) for key in ("prefix", "environments", "binaries", "discover")}
        result = self.call("gpu_facts", {**where, "rules": table("frameworks"), "planned": planned})
        if result.get("failed"):
            raise GpuFleetError(f"What the plan would break could not be worked out: {result.get('msg')}")
        return cast("Facts", result["ansible_facts"]["gpufleet"])
