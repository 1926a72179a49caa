#!/usr/bin/python
# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cuda_repository
short_description: Add NVIDIA's apt repository, or a mirror of it, safely
version_added: 0.1.0
author: The gpufleet.cuda contributors
description:
  - Reuses an entry for that URL that works, such as the one of C(cuda-keyring). Entries for it that have no key, an
    outdated one, or no signature check are commented out, with the original file kept beside as C(.orig).
  - Nothing is written until apt has accepted the repository's signature in a sandbox.
  - A repository that it adds is pinned low, so that C(apt upgrade) takes nothing from it, least of all a driver.
extends_documentation_fragment:
  - gpufleet.cuda.common
  - gpufleet.cuda.common.mirror_access
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
options:
  url:
    description: The flat repository. By default, the one in C(gpu_mirror_url) for the host that the facts describe.
    type: str
  key_file:
    description: The path on the controller of the key of a mirror that was signed anew.
    type: str
  key:
    description: The key itself, armoured or in Base64. By default that of O(key_file), else NVIDIA's from O(url).
    type: str
  fingerprint:
    description: What the key must be. For NVIDIA's key this is filled in.
    type: str
"""

EXAMPLES = r"""
- name: Look at the host
  gpufleet.cuda.gpu_facts:

- name: Add NVIDIA's repository for its OS
  gpufleet.cuda.cuda_repository:
"""

RETURN = r"""
changes:
  description: What was changed, or would be.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._apt.commands import exclusive
from ..module_utils._apt.repository import Repository, apply, edits_for, is_secret
from ..module_utils._files import read_bytes, read_text
from ..module_utils._transfer.access import ACCESS_OPTION
from ..module_utils._wiring import errors_fail

ARGUMENT_SPEC = {
    "url": {"type": "str"},
    "key_file": {"type": "str"},
    "key": {"type": "str", "no_log": False},
    "fingerprint": {"type": "str"},
    "mirror_access": ACCESS_OPTION,
}


def diff_of(path: str, content: bytes) -> dict[str, str]:
    is_hidden = is_secret(path, content + read_bytes(path)) or path.endswith(".gpg")
    before, after = ("", "(not shown)\n") if is_hidden else (read_text(path), content.decode("utf-8", "replace"))
    return {"before_header": path, "after_header": path, "before": before, "after": after}


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True)
    with errors_fail(module), exclusive():
        edits = edits_for(Repository.from_options(module.params))
        diff = [diff_of(path, content) for path, content in edits.items()]
        if not module.check_mode:
            apply(edits)
    changes = [f"{'write' if content else 'remove'} {path}" for path, content in edits.items()]
    module.exit_json(changed=bool(edits), changes=changes, diff=diff)


if __name__ == "__main__":
    main()
