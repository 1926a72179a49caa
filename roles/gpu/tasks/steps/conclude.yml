---
- name: Sum up
  gpufleet.cuda.gpu_outcome:
    job: "{{ __gpu_job_name }}"
    steps: "{{ query('ansible.builtin.vars', *__gpu_steps, default={}) }}"
  register: __gpu_summed

- name: Leave the outcome in gpu_result
  ansible.builtin.set_fact:
    gpu_result: "{{ __gpu_summed.outcome }}"
