#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_summary
short_description: Print the summary of a report
version_added: 0.2.0
author: The gpufleet.cuda contributors
description:
  - Prints text as it is, which M(ansible.builtin.debug) does not. So the summary can be the last thing that a play
    prints, after the tasks that fail hosts.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
options:
  text:
    description: The C(summary) that M(gpufleet.cuda.gpu_report) returned.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Print the summary
  gpufleet.cuda.gpu_summary:
    text: "{{ written.summary }}"
  run_once: true
"""
