---
- name: Take back an install that a check blames
  when: __gpu_blamed | length > 0
  block:
    - name: Undo this run
      ansible.builtin.import_tasks: steps/undo.yml
      vars:
        __gpu_run_to_undo: "{{ __gpu_settings.run }}"

    - name: Observe the host as it is left
      gpufleet.cuda.gpu_facts:
        prefix: "{{ __gpu_settings.prefix }}"
        environments: "{{ __gpu_settings.environments }}"
        binaries: "{{ __gpu_settings.binaries }}"
        discover: "{{ __gpu_settings.discover }}"
      register: __gpu_observed_last

- name: Fail all the same
  ansible.builtin.fail:
    msg: "{{ __gpu_first_failure }}"
