#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verify
short_description: Load the installed NVIDIA libraries and compare their versions
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Compares the files of the store's current generation with what was installed.
  - For each of its components, a child process loads the library and its sub-libraries,
    asks for the version, and looks at which files were really mapped. A crash or a hang is a failed check.
  - A system-wide install is loaded as any job would load it, by soname, as an unprivileged user and with no
    E(LD_LIBRARY_PATH).
  - The task fails if a check does. It needs no GPU, and runs nothing on one.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
  - gpufleet.cuda.common.prefix
options:
  libraries:
    description: Libraries outside the store to check as well, where the loader finds them.
    type: list
    elements: dict
    default: []
    suboptions:
      component:
        description: The component's name, such as V(cudnn).
        type: str
        required: true
      version:
        description: The version that it must report.
        type: str
        required: true
      path:
        description: The file that must load.
        type: path
        required: true
  checksums:
    description: Compare every file's SHA-256 with the record. Otherwise only files whose time has changed are read.
    type: bool
    default: true
  timeout:
    description: Seconds that each check may take.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Check what the store has installed
  gpufleet.cuda.gpu_verify:

- name: Also check a cuDNN that came with the image
  gpufleet.cuda.gpu_verify:
    libraries:
      - {component: cudnn, version: 9.3.0, path: /usr/lib/x86_64-linux-gnu/libcudnn.so.9}
"""

RETURN = r"""
checks:
  description: Each check's C(name), C(status) (V(passed), V(failed) or V(skipped)), C(needs_gpu) and C(detail).
  returned: always
  type: list
  elements: dict
  sample:
    - name: load cudnn 8.9.7.29
      status: passed
      needs_gpu: false
      detail: loaded libcudnn.so.8 and 6 more, which reports 8.9.7
"""

import os
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._probes.load import FAILED, SKIPPED, Check, check_component
from ..module_utils._store.generation import integrity_check, load_checks
from ..module_utils._store.store import Store
from ..module_utils._wiring import errors_fail

LIBRARY_SPEC = {
    "component": {"type": "str", "required": True},
    "version": {"type": "str", "required": True},
    "path": {"type": "path", "required": True},
}
ARGUMENT_SPEC = {
    "prefix": {"type": "path", "default": "/opt/gpufleet"},
    "libraries": {"type": "list", "elements": "dict", "default": [], "options": LIBRARY_SPEC},
    "checksums": {"type": "bool", "default": True},
    "timeout": {"type": "int", "default": 120},
}


def verify(params: dict[str, Any]) -> list[Check]:
    store, timeout = Store(params["prefix"]), params["timeout"]
    state = store.load()
    checks = []
    if state.active:
        store.require_trusted()
        checks.append(integrity_check(store, state, state.active, thorough=params["checksums"]))
        checks += load_checks(store, state, state.active, system_wide=state.active.system_wide, timeout=timeout)
    for item in params["libraries"]:
        folder = os.path.dirname(item["path"])
        check = check_component(item["component"], item["version"], folder, system_wide=True, timeout=timeout)
        checks.append(check or Check(f"load {item['component']}", FAILED, "there is no library component of this name"))
    return checks or [Check("load", SKIPPED, f"nothing is installed in {store.prefix}")]


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True)
    with errors_fail(module):
        checks = verify(module.params)
    failures = [f"The check '{check.name}' failed: {check.detail}." for check in checks if check.status == FAILED]
    if failures:
        module.fail_json(msg=" ".join(failures), checks=[asdict(check) for check in checks])
    module.exit_json(changed=False, checks=[asdict(check) for check in checks])


if __name__ == "__main__":
    main()
