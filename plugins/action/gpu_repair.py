# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar, cast

from ..module_utils._errors import GpuFleetError
from ..module_utils._model.environment import EnvironmentFacts, NamedPath
from ..module_utils._model.facts import Facts
from ..module_utils._named_paths import named_paths
from ..plugin_utils._ansible.action import run_cache
from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.pip import Pip
from ..plugin_utils._knowledge.tables import table
from ..plugin_utils._planning.host import Host
from ..plugin_utils._planning.repairs import Repair, findings_in, new_errors, plan_repair


class ActionModule(FetchingAction):
    """Audits, repairs, audits again, and takes back what that shows to be worse."""

    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "environments": {"type": "list", "elements": "raw", "default": []},
        "state": {"type": "str", "choices": ["present", "rollback"], "default": "present"},
        "run": {"type": "str", "required": True},
        "when_busy": {"type": "str", "default": "refuse"},
    }

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        named = named_paths("environments", arguments["environments"])
        if not named:
            raise GpuFleetError("A repair changes only the environments that you name. Give them in gpu_environments.")
        first = self.call("gpu_repair", arguments)  # it clears an interrupted repair, and expands the paths
        if first.get("failed") or arguments["state"] == "rollback":
            return first
        before, variables = self._observe(named), dict(zip(first["prefixes"], named, strict=True))
        for path in set(variables) - {environment["path"] for environment in before["environments"]}:
            raise GpuFleetError(f"{path} is no Python environment that can be read. Correct gpu_environments.")
        repairs = [self._plan(row, before, variables[row["path"]]["env"]) for row in before["environments"]]
        entries = [self._entry(repair, before) for repair in repairs if repair.addresses]
        result = self.call("gpu_repair", {**arguments, "repairs": entries}) if entries else first
        changes = [*first["changes"], *(result.get("changes", []) if entries else [])]
        result |= {"changed": bool(changes), "changes": changes, "notes": [it for each in repairs for it in each.notes]}
        if not entries or self._task.check_mode:
            return result
        return result | self._take_back_if_worse([entry["path"] for entry in entries], before, arguments)

    def _observe(self, named: list[NamedPath]) -> Facts:
        where = {"prefix": self.variable("gpu_prefix", "/opt/gpufleet"), "environments": named, "discover": False}
        result = self.call("gpu_facts", {**where, "rules": table("frameworks")})
        if result.get("failed"):
            raise GpuFleetError(f"The environments could not be audited: {result.get('msg')}")
        return cast("Facts", result["ansible_facts"]["gpufleet"])

    def _plan(self, environment: EnvironmentFacts, facts: Facts, variables: dict[str, Any] | None) -> Repair:
        def published(project: str) -> list[str]:
            return Pip(run_cache(), self.mirror()).versions(project, Host(facts).platform)

        return plan_repair(environment, facts, published, self.target, has_own_variables=variables is not None)

    def _entry(self, repair: Repair, facts: Facts) -> dict[str, Any]:
        wheels: list[dict[str, Any]] = [
            {"requirement": f"{name}=={version}"} for name, version in repair.install.items()
        ]
        for wheel in () if self._task.check_mode else wheels:
            file, wheel["sha256"] = self.downloads().wheel(wheel["requirement"], Host(facts).platform)
            wheel["path"] = self.send(file, wheel["sha256"])
        return {
            "wheels": wheels,
            **{key: getattr(repair, key) for key in ("path", "site", "remove", "library_path", "script")},
        }

    def _take_back_if_worse(self, paths: list[str], before: Facts, arguments: dict[str, Any]) -> dict[str, Any]:
        after = self._observe(named_paths("environments", arguments["environments"]))
        errors = {path: new_errors(findings_in(path, before), findings_in(path, after)) for path in paths}
        worse = [path for path in paths if errors[path]]
        if not worse:
            return {}
        undone = self.call(
            "gpu_repair", {**arguments, "environments": worse, "state": "taken_back", "when_busy": "proceed"}
        )
        said = "; ".join(error.message for path in worse for error in errors[path])
        ending = (
            f"Undoing it failed: {undone['msg']}" if undone.get("failed") else "It was undone. Mend this one by hand."
        )
        return {"failed": True, "msg": f"The repair made things worse: {said}. {ending}"}
