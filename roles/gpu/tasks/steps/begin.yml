---
- name: Read the settings
  gpufleet.cuda.gpu_settings:
  register: __gpu_read

- name: Observe the host
  gpufleet.cuda.gpu_facts:
    prefix: "{{ __gpu_settings.prefix }}"
  register: __gpu_observed
