#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _driver
short_description: Private. One step of the driver's job on a host
version_added: 0.3.0
author: The gpufleet.cuda contributors
description:
  - The role C(gpufleet.cuda.gpu_driver) uses this, after it has planned and refused what would harm the host. It is not
    for playbooks.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.mirror_access
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
options:
  step:
    description: Look at the host, change its packages, or load the module and start its services.
    type: str
    choices: [survey, packages, start]
    required: true
  offers:
    description: Whether the survey fetches the indexes of the host's sources.
    type: bool
    default: false
  state:
    description: What becomes of the packages.
    type: str
    choices: [present, absent, rollback]
    default: present
  driver:
    description: The exact driver, as the plan has it.
    type: dict
  run:
    description: The name of this run, or of the one to undo.
    type: str
    default: ""
  replace_unmanaged:
    description: Replace a driver that no source has any more.
    type: bool
    default: false
  when_busy:
    description: What to do while the GPUs are in use.
    type: str
    choices: [refuse, proceed]
    default: refuse
  repository:
    description: For check mode, the repository that would have been added.
    type: dict
"""

EXAMPLES = r"""
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._steps.driver import ARGUMENT_SPEC, run
from ..module_utils._steps.wiring import run_in


def main() -> None:
    run_in(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), run)


if __name__ == "__main__":
    main()
