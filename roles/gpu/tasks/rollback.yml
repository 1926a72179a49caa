---
- name: Roll back
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Return to the generation before
      gpufleet.cuda.cuda_archive:
        state: rollback
        prefix: "{{ __gpu_settings.prefix }}"
        system_wide: "{{ __gpu_settings.system_wide }}"
        replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
        when_busy: "{{ __gpu_settings.when_busy }}"
        timeout: "{{ __gpu_settings.verify_timeout }}"
        run: "{{ __gpu_settings.rollback_run or omit }}"
      register: __gpu_applied
      when: __gpu_observed is reachable

    - name: Confirm
      ansible.builtin.import_tasks: steps/confirm.yml
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: rollback
