---
galaxy_info:
  author: The gpufleet.cuda contributors
  description: Install, verify and roll back cuDNN and CUDA libraries.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
