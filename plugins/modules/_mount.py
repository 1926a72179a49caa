#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _mount
short_description: Private. Tell which hosts mount the folder of the stacks, and note them there
version_added: 0.3.0
author: The gpufleet.cuda contributors
description:
  - The job C(stacks) uses this by itself. It is not for playbooks.
options:
  root:
    description: The folder of the stacks.
    type: path
    required: true
  mounters:
    description: The hosts to note, each with its system, driver and GPUs.
    type: list
    elements: dict
    default: []
  with_recorded:
    description: Whether to return the hosts that are noted there.
    type: bool
    default: false
"""

EXAMPLES = r"""
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._steps.mount import ARGUMENT_SPEC, run
from ..module_utils._steps.wiring import run_in


def main() -> None:
    run_in(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), run)


if __name__ == "__main__":
    main()
