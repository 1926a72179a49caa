---
galaxy_info:
  author: The gpufleet.cuda contributors
  description: Prepare a host to compile and launch DeepSpeed jobs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
