# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._errors import GpuFleetError
from ..module_utils._named_paths import named_paths
from ..plugin_utils._ansible.fetching_action import FetchingAction
from ..plugin_utils._catalog.offers import NoBuildError
from ..plugin_utils._catalog.tarballs import Tarballs
from ..plugin_utils._planning import checks


class ActionModule(FetchingAction):
    """Tells the module what the facts show outside the store, and sends NVIDIA's samples."""

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        facts = self.facts
        wants = {name: boolean(arguments.get(name, False), strict=False) for name in ("frameworks", "mnist")}
        if facts is None:
            if any(wants.values()):
                raise GpuFleetError(
                    "The options frameworks and mnist need the facts. Run gpufleet.cuda.gpu_facts first."
                )
            return self.call("gpu_verify", arguments)
        arguments = {"libraries": checks.system_libraries(facts), "toolkits": checks.toolkits(facts), **arguments}
        arguments["libraries"] = checks.with_our_packages(arguments["libraries"] or [], facts)
        named = named_paths("environments", arguments.pop("environments", None) or [])
        if wants["frameworks"]:
            arguments["environments"] = checks.environments(facts, named)
        if wants["mnist"]:
            arguments["mnist_samples"] = self._samples(checks.cudnn_with_headers(facts, arguments["libraries"]))
        return self.call("gpu_verify", arguments)

    def _samples(self, cudnn: tuple[str, str | None] | None) -> dict[str, Any]:
        if cudnn is None:
            return {"skip": "no cuDNN with headers is installed"}
        try:
            offer = Tarballs(self.mirror()).cudnn_samples(*cudnn)
        except NoBuildError as reason:
            return {"skip": str(reason)}
        file, sha256 = self.downloads().archive(str(offer.build.url), str(offer.build.sha256), offer.size)
        return {"path": self.send(file, "cudnn_samples"), "sha256": sha256, "version": cudnn[0]}
