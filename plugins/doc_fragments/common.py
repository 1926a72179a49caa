# Copyright the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, and then reports what would change without changing it.
  diff_mode:
    description: In diff mode, returns what has changed, or would change in check mode.
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    support: full
    details: It changes nothing on the host in any mode.
  diff_mode:
    support: N/A
    details: It changes nothing on the host in any mode.
"""

    PREFIX = r"""
options:
  prefix:
    description: The folder of the store.
    type: path
    default: /opt/gpufleet
"""

    MIRROR_ACCESS = r"""
options:
  mirror_access:
    description:
      - Do not set this. It is filled from the variables C(gpu_mirror_username), C(gpu_mirror_password),
        C(gpu_mirror_ca_file) and C(gpu_mirror_proxy). Only the server of C(gpu_mirror_url) gets the credentials.
    type: str
"""
