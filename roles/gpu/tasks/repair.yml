---
- name: Repair
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Repair the named environments
      gpufleet.cuda.gpu_repair:
        environments: "{{ __gpu_settings.environments }}"
        when_busy: "{{ __gpu_settings.when_busy }}"
        run: "{{ __gpu_settings.run }}"
      register: __gpu_repaired
      when: __gpu_observed is reachable

    - name: Observe the changed host
      gpufleet.cuda.gpu_facts:
        prefix: "{{ __gpu_settings.prefix }}"
        environments: "{{ __gpu_settings.environments }}"
        binaries: "{{ __gpu_settings.binaries }}"
        discover: "{{ __gpu_settings.discover }}"
      register: __gpu_observed_again
      when: __gpu_has_changed and not ansible_check_mode
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: repair
