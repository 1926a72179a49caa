---
# Shared by the scenarios. Run them with `make molecule`, which sets what the lab needs and takes the newest
# ansible-core. Its own modules do not run on Python 3.7 or 3.8, so the scenarios look at hosts with `raw`.
prerun: false
ansible:
  cfg:
    defaults:
      collections_path: ${GPUFLEET_CHECKOUT}/collections
      interpreter_python: auto_silent
      callback_result_format: yaml
      display_skipped_hosts: false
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
