#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_outcome
short_description: Sum up one host's job
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Makes a host's entry for the report from the registered results of a job's steps, and diagnoses its facts.
  - It runs on the controller.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
options:
  job:
    description: The job's name.
    type: str
    required: true
  steps:
    description: The results, in the order of the steps. The first failure is the job's.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Sum up
  gpufleet.cuda.gpu_outcome:
    job: verify
    steps: ["{{ observed }}", "{{ verified }}"]
  register: summed
"""

RETURN = r"""
outcome:
  description: What the role C(gpufleet.cuda.gpu) leaves in C(gpu_result).
  returned: success
  type: dict
"""
