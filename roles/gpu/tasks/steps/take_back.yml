---
- name: Return to the generation before
  gpufleet.cuda.cuda_archive:
    state: rollback
    prefix: "{{ __gpu_settings.prefix }}"
    system_wide: "{{ __gpu_settings.system_wide }}"
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    timeout: "{{ __gpu_settings.verify_timeout }}"
    run: "{{ __gpu_settings.run }}"
  register: __gpu_store_undone

- name: Observe the host as it is left
  gpufleet.cuda.gpu_facts:
    prefix: "{{ __gpu_settings.prefix }}"
    environments: "{{ __gpu_settings.environments }}"
    binaries: "{{ __gpu_settings.binaries }}"
    discover: "{{ __gpu_settings.discover }}"
  register: __gpu_observed_last
