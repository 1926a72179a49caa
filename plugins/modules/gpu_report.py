#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_report
short_description: Write the report of a run, and print its summary
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Collects C(gpu_result) of each host into C(report.json), C(report.csv) and C(report.html) on the controller.
  - Run it once for a play.
  - The report is written in check mode too, and does not count as a change.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
options:
  hosts:
    description: The inventory names of the hosts to cover.
    type: list
    elements: str
    required: true
  dir:
    description: The folder for the report, on the controller.
    type: str
    default: gpu-report
  fail_on:
    description: The least severity of a finding that puts its host in RV(errors).
    type: str
    choices: [never, error, warning]
    default: never
  groups:
    description: The inventory groups within which C(fleet-skew) is looked for. By default, every group but C(all).
    type: list
    elements: str
    default: []
  labels:
    description: Names and values that say what the report is about, such as a cluster's id.
    type: dict
    default: {}
  query:
    description: A JMESPath expression over the report.
    type: str
"""

EXAMPLES = r"""
- name: Write the report
  gpufleet.cuda.gpu_report:
    hosts: "{{ ansible_play_hosts_all }}"
  run_once: true
"""

RETURN = r"""
path:
  description: The path of C(report.json).
  returned: success
  type: str
answer:
  description: What O(query) gave.
  returned: with O(query)
  type: raw
errors:
  description: The reason for each host that failed, was unreachable, was not attempted, or has such a finding.
  returned: success
  type: dict
"""
