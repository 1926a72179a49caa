#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_settings
short_description: Check and convert the gpu role's variables
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Reads the variables of the role C(gpufleet.cuda.gpu), and returns them converted to their types.
  - It runs on the controller, as that role's first step, and needs the role's defaults.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
"""

EXAMPLES = r"""
- name: Read the settings
  gpufleet.cuda.gpu_settings:
  register: read
"""

RETURN = r"""
settings:
  description: Each variable under its name without C(gpu_), and the id of this C(run).
  returned: success
  type: dict
"""
