---
# Each does nothing unless that run was the last to change its part of the host.
- name: Return to the packages before
  gpufleet.cuda.cuda_package:
    state: rollback
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    when_busy: "{{ __gpu_settings.when_busy }}"
    run: "{{ __gpu_run_to_undo }}"
  register: __gpu_packages_undone
  when: __gpu_settings.system_wide and (ansible_facts.gpufleet.apt.last_run | default(none)) == __gpu_run_to_undo

- name: Return to the generation before
  gpufleet.cuda.cuda_archive:
    state: rollback
    prefix: "{{ __gpu_settings.prefix }}"
    system_wide: "{{ __gpu_settings.system_wide }}"
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    when_busy: "{{ __gpu_settings.when_busy }}"
    timeout: "{{ __gpu_settings.verify_timeout }}"
    run: "{{ __gpu_run_to_undo }}"
  register: __gpu_store_undone
