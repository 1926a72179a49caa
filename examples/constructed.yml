---
# A second inventory that groups hosts by their cached facts. See docs/report.md.
plugin: ansible.builtin.constructed
groups:
  cudnn_below_9_3: >-
    gpufleet.libraries | selectattr('component', 'eq', 'cudnn') | map(attribute='version') | select
    | select('version', '9.3', '<') | list | length > 0
keyed_groups:
  - prefix: driver
    key: gpufleet.driver.version
