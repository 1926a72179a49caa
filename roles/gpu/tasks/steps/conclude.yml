---
- name: Sum up
  gpufleet.cuda.gpu_outcome:
    job: "{{ __gpu_job_name }}"
    steps: "{{ query('ansible.builtin.vars', *__gpu_steps, default={}) }}"
  register: __gpu_summed

- name: Leave the outcome in gpu_result, and no step's result for the next job to find
  ansible.builtin.set_fact:
    gpu_result: "{{ __gpu_summed.outcome }}"
    __gpu_read: {}
    __gpu_observed: {}
    __gpu_tools: {}
    __gpu_planned: {}
    __gpu_sourced: {}
    __gpu_packaged: {}
    __gpu_applied: {}
    __gpu_unpackaged: {}
    __gpu_observed_again: {}
    __gpu_verified: {}
    __gpu_prepared: {}
    __gpu_packages_undone: {}
    __gpu_store_undone: {}
    __gpu_repaired: {}
    __gpu_observed_last: {}
    __gpu_summed: {}
