---
- name: Read the settings
  gpufleet.cuda.gpu_settings:
  register: __gpu_read

- name: Observe the host
  gpufleet.cuda.gpu_facts:
    prefix: "{{ __gpu_settings.prefix }}"
    environments: "{{ __gpu_settings.environments }}"
    binaries: "{{ __gpu_settings.binaries }}"
    discover: "{{ __gpu_settings.discover }}"
  register: __gpu_observed
