#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about GPUs, the driver, CUDA toolkits and NVIDIA's libraries
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Sets C(ansible_facts.gpufleet). It needs no root, and loads no library.
  - Versions are read from files. The only program that it runs is C(nvidia-smi), with a time limit; when that
    fails, hangs or is absent, the other facts still arrive.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.read_only
  - gpufleet.cuda.common.prefix
"""

EXAMPLES = r"""
- name: Look at the host
  gpufleet.cuda.gpu_facts:

- name: Show each copy of cuDNN
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpufleet.libraries | selectattr('component', 'eq', 'cudnn') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: always
  type: dict
  contains:
    gpufleet:
      description: Everything is under this one key. Versions are strings.
      type: dict
      contains:
        os:
          description: The C(id), C(version), C(architecture) and C(glibc) of the system.
          type: dict
          sample: {id: debian, version: "10", architecture: x86_64, glibc: "2.28"}
        driver:
          description:
            - The loaded driver's C(version), the C(max_cuda) that it runs, the C(library_version) on disk, and
              C(smi_error) if nvidia-smi failed. Null with no driver.
          type: dict
        gpus:
          description:
            - Each GPU's C(pci) address, C(name), C(compute_capability) and C(memory_mib).
            - GPUs are listed with a broken driver too; the last two are then null.
          type: list
          elements: dict
        toolkits:
          description: Each toolkit's C(version) and C(path), whether it is the C(default), and whether it has C(nvcc).
          type: list
          elements: dict
        libraries:
          description:
            - Each copy of a component's main library, with its C(component), C(version), C(soname) and C(path).
            - C(origin) is V(apt), V(store), V(pip), V(conda) or V(manual). C(package) and the C(cuda) major are given
              where they are known.
            - C(on_loader_path) says whether a process with no search path of its own gets this copy, and C(headers)
              whether matching headers are beside it.
          type: list
          elements: dict
        store:
          description:
            - The store's C(prefix), the folder of its current C(generation), whether that is C(system_wide), the
              C(builds) in it, and the C(last_run) that a rollback would undo.
          type: dict
        notes:
          description: What could not be inspected, and why.
          type: list
          elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._discovery.facts import gather
from ..module_utils._store.store import Store
from ..module_utils._wiring import errors_fail


def main() -> None:
    module = AnsibleModule({"prefix": {"type": "path", "default": "/opt/gpufleet"}}, supports_check_mode=True)
    with errors_fail(module):
        facts = gather(Store(module.params["prefix"]))
    module.exit_json(changed=False, ansible_facts={"gpufleet": facts})


if __name__ == "__main__":
    main()
