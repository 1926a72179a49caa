---
__gpu_settings: "{{ __gpu_read.settings }}"

# The results that a job's steps may register, with later facts last. steps/conclude.yml clears them.
__gpu_steps:
  - __gpu_read
  - __gpu_observed
  - __gpu_tools
  - __gpu_planned
  - __gpu_sourced
  - __gpu_packaged
  - __gpu_applied
  - __gpu_unpackaged
  - __gpu_observed_again
  - __gpu_verified
  - __gpu_prepared
  - __gpu_packages_undone
  - __gpu_store_undone
  - __gpu_repaired
  - __gpu_observed_last

__gpu_has_changed: "{{ query('ansible.builtin.vars', *__gpu_steps, default={}) | select('changed') | length > 0 }}"
__gpu_store_step: "{{ __gpu_applied | default({}) or __gpu_store_undone | default({}) }}"

# Run ids sort by time. One that was undone still counts, so that a second rollback goes no further back.
__gpu_records: >-
  {{ [ansible_facts.gpufleet.store, ansible_facts.gpufleet.apt] | select
     + ansible_facts.gpufleet.environments | selectattr('named') | map(attribute='repairs') }}
__gpu_last_run: >-
  {{ (__gpu_records | map(attribute='last_run') + __gpu_records | map(attribute='undone_run')) | select | max
     | default('') }}
__gpu_repaired_since: >-
  {{ ansible_facts.gpufleet.environments | rejectattr('named') | selectattr('repairs.last_run')
     | selectattr('repairs.last_run', 'gt', __gpu_last_run) | map(attribute='path') }}

__gpu_first_failure: >-
  {{ query('ansible.builtin.vars', *__gpu_steps, default={}) | select('failed') | map(attribute='msg') | first
     | default(ansible_failed_result.msg) }}

# What this run installed and a check then found at fault. A sick GPU blames nothing.
__gpu_blamed: >-
  {{ __gpu_planned.plan | default([]) | selectattr('action', 'eq', 'install') | map(attribute='component')
     | intersect(__gpu_verified.checks | default([]) | map(attribute='blames')) }}
