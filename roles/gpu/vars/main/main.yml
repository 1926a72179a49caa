---
__gpu_settings: "{{ __gpu_read.settings }}"

# The results that a job's steps may register, in the order in which they run. steps/conclude.yml clears them.
__gpu_steps:
  - __gpu_read
  - __gpu_observed
  - __gpu_planned
  - __gpu_sourced
  - __gpu_packaged
  - __gpu_applied
  - __gpu_repaired
  - __gpu_prepared
  - __gpu_observed_again
  - __gpu_verified
  - __gpu_packages_undone
  - __gpu_store_undone
  - __gpu_observed_last

__gpu_first_failure: >-
  {{ query('ansible.builtin.vars', *__gpu_steps, default={}) | select('failed') | map(attribute='msg') | first
     | default(ansible_failed_result.msg) }}

# What this run installed and a check then found at fault. A sick GPU blames nothing.
__gpu_blamed: >-
  {{ __gpu_planned.plan | default([]) | selectattr('action', 'eq', 'install') | map(attribute='component')
     | intersect(__gpu_verified.checks | default([]) | map(attribute='blames')) }}
