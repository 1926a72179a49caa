#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_repair
short_description: Apply the fixes of findings to Python environments, reversibly
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Mends C(cudnn-older-than-build), C(library-unreachable) and C(wheel-clobbered), as the environment's owner.
  - It needs no pip there. Wheels are fetched on the controller, and the files that they replace are kept in the
    environment's C(.gpufleet-repair).
  - It audits again afterwards, and undoes a repair that has brought a new error.
  - Files of conda and of the distribution are left alone, with a note that gives the command.
extends_documentation_fragment:
  - gpufleet.cuda.common
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
options:
  environments:
    description: The only environments that it changes, as for O(gpufleet.cuda.gpu_facts#module:environments).
    type: list
    elements: raw
    default: []
  state:
    description:
      - V(rollback) undoes the repair that O(run) made.
      - V(taken_back) does the same and leaves no mark of it. The action plugin uses that.
    type: str
    choices: [present, rollback, taken_back]
    default: present
  run:
    description: Names the repair.
    type: str
    required: true
  when_busy:
    description: What to do if a running process has mapped the environment's NVIDIA libraries.
    type: str
    choices: [refuse, proceed]
    default: refuse
  repairs:
    description: What to do in each environment. The action plugin works this out from the facts.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Look at the environment
  gpufleet.cuda.gpu_facts:
    environments: [/srv/venv]

- name: Mend it
  gpufleet.cuda.gpu_repair:
    environments: [/srv/venv]
    run: ticket-4711
"""

RETURN = r"""
changes:
  description: What was changed, or would be.
  returned: success
  type: list
  elements: str
notes:
  description: The pins that were overridden, and what was left alone, with its command.
  returned: success
  type: list
  elements: str
"""

import os
import re
from typing import Any, Iterator

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._discovery.environments import prefix_of
from ..module_utils._errors import GpuFleetError
from ..module_utils._named_paths import named_paths
from ..module_utils._repair.repair import recover, repair, undo
from ..module_utils._wiring import errors_fail

ARGUMENT_SPEC = {
    "environments": {"type": "list", "elements": "raw", "default": []},
    "state": {"type": "str", "choices": ["present", "rollback", "taken_back"], "default": "present"},
    "run": {"type": "str", "required": True},
    "when_busy": {"type": "str", "choices": ["refuse", "proceed"], "default": "refuse"},
    "repairs": {"type": "list", "elements": "dict", "default": []},
}


def apply(params: dict[str, Any], prefixes: list[str], check_mode: bool) -> Iterator[str]:
    run, when_busy, state = params["run"], params["when_busy"], params["state"]
    if not re.fullmatch(r"\w[\w-]*", run):
        raise GpuFleetError(f"The run is named {run!r}. Use only letters, digits and hyphens.")
    for prefix in prefixes:
        yield from recover(prefix, check_mode=check_mode)
        if state != "present":
            yield from undo(prefix, run, when_busy, is_rollback=state == "rollback", check_mode=check_mode)
    for item in params["repairs"]:
        yield from repair(item, run, when_busy, check_mode=check_mode)


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True)
    with errors_fail(module):
        named = named_paths("environments", module.params["environments"])
        prefixes = [prefix_of(os.path.expanduser(item["path"])) for item in named]
        changes = list(apply(module.params, prefixes, module.check_mode))
    module.exit_json(changed=bool(changes), changes=changes, prefixes=prefixes, diff={"prepared": "\n".join(changes)})


if __name__ == "__main__":
    main()
