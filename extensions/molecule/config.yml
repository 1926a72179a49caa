---
# Shared by the scenarios. Run them with `make molecule`, which sets what the lab needs.
prerun: false
ansible:
  cfg:
    defaults:
      collections_path: ${GPUFLEET_CHECKOUT}/collections
      interpreter_python: auto_silent
      callback_result_format: yaml
      display_skipped_hosts: false
      deprecation_warnings: false
    connection:
      pipelining: true
  env:
    # Wheels come from the lab's folder, never from an index.
    PIP_CONFIG_FILE: /dev/null
    PIP_NO_INDEX: "1"
    PIP_FIND_LINKS: ${MOLECULE_EPHEMERAL_DIRECTORY}/fleet/mirror/wheels
  playbooks:
    create: ../lab/create.yml
    destroy: ../lab/destroy.yml
