---
- name: Observe the changed host
  gpufleet.cuda.gpu_facts:
    prefix: "{{ __gpu_settings.prefix }}"
    environments: "{{ __gpu_settings.environments }}"
    binaries: "{{ __gpu_settings.binaries }}"
    discover: "{{ __gpu_settings.discover }}"
  register: __gpu_observed_again
  when: __gpu_has_changed and not ansible_check_mode

- name: Verify
  ansible.builtin.import_tasks: steps/verify.yml
  when:
    - __gpu_settings.verify
    - __gpu_store_step is not skipped and __gpu_store_step is reachable
    # In check mode, what would be verified is not there.
    - not (ansible_check_mode and __gpu_has_changed)
