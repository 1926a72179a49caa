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
  - Carries out each printed fix that takes only packages or the library path, as the environment's owner.
  - It changes only O(environments), their projects, and the packages in plain folders on their C(PYTHONPATH).
  - It needs no pip there. Wheels are fetched on the controller. A uv, Poetry or pixi project is changed with that tool,
    and conda's packages with conda. What they replace is kept in the environment's C(.gpufleet-repair).
  - It runs the GPU packages before and after, also in check mode, unless C(gpu_verify) or C(gpu_verify_frameworks) is
    V(false). It rolls back a repair that cures nothing, or that breaks what worked.
  - Files of the distribution and of other environments, and builds from source, are left alone.
    A note gives their command.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.environments
  - gpufleet.cuda.common.discover
  - gpufleet.cuda.common.when_busy
  - gpufleet.cuda.common.system_wide
attributes:
  facts:
    support: full
options:
  state:
    description: V(rollback) rolls back the last repair of each environment.
    type: str
    choices: [present, rollback]
    default: present
  run:
    description:
      - Names the repair, such as by a ticket. By default, it belongs to this run of Ansible.
      - With O(state=rollback), only a repair of this name is rolled back.
    type: str
"""

EXAMPLES = r"""
- name: Repair an environment
  gpufleet.cuda.gpu_repair:
    environments: [/srv/venv]

- name: Roll that repair back
  gpufleet.cuda.gpu_repair:
    environments: [/srv/venv]
    state: rollback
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
