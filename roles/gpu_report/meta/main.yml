---
galaxy_info:
  author: The gpufleet.cuda contributors
  description: Write one report for all hosts of a play.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
