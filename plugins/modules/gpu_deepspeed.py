#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_deepspeed
short_description: Write a user's .deepspeed_env, and prove that DeepSpeed's ops can be compiled
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - The proof compiles and links a file that includes the headers of cuSPARSE, cuBLAS, cuSOLVER and cuRAND.
  - The file is written as its user. Lines that it already has stay.
extends_documentation_fragment:
  - gpufleet.cuda.common
attributes:
  check_mode:
    support: full
    details: The proof is left out, since what it needs may not have been installed.
  diff_mode:
    support: full
options:
  user:
    description: Who launches the jobs. By default, the user who connected.
    type: str
  environment:
    description: The Python environment whose C(bin) goes first on E(PATH).
    type: path
  variables:
    description: Further variables for the jobs.
    type: dict
    default: {}
  toolkits:
    description: The C(toolkits) of the facts. The proof uses the default one.
    type: list
    elements: dict
    default: []
  timeout:
    description: The seconds that the compiler may take.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Prepare alice's jobs
  gpufleet.cuda.gpu_deepspeed:
    user: alice
    environment: /srv/venv
    variables: {NCCL_DEBUG: WARN}
    toolkits: "{{ ansible_facts.gpufleet.toolkits }}"
"""

RETURN = r"""
changes:
  description: What was changed, or would be.
  returned: success
  type: list
  elements: str
checks:
  description: The proof, as a check of M(gpufleet.cuda.gpu_verify).
  returned: always
  type: list
  elements: dict
"""

import os
import pwd
from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._model.check import FAILED
from ..module_utils._verify.deepspeed import compile_check, write_env
from ..module_utils._wiring import errors_fail

ARGUMENT_SPEC = {
    "user": {"type": "str"},
    "environment": {"type": "path"},
    "variables": {"type": "dict", "default": {}},
    "toolkits": {"type": "list", "elements": "dict", "default": []},
    "timeout": {"type": "int", "default": 120},
}


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True)
    params = module.params
    user = params["user"] or os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    folder = params["environment"] and os.path.join(params["environment"], "bin")
    variables = {str(name): str(value) for name, value in params["variables"].items()}
    with errors_fail(module):
        file = write_env(user, folder, variables, check_mode=module.check_mode)
    compilers = sorted((item for item in params["toolkits"] if item["nvcc"]), key=lambda item: not item["default"])
    checks = (
        [] if module.check_mode else [compile_check(compilers[0]["path"] if compilers else None, params["timeout"])]
    )
    changes = [f"write {file['path']}"] if file["before"] != file["after"] else []
    result = {"changed": bool(changes), "changes": changes, "checks": [asdict(check) for check in checks]}
    for check in (check for check in checks if check.status == FAILED):
        module.fail_json(msg=f"DeepSpeed could not compile its ops here: {check.detail}.", **result)
    module.exit_json(**result, diff={"before": file["before"], "after": file["after"]})


if __name__ == "__main__":
    main()
