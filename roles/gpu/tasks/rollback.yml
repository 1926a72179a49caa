---
- name: Roll back
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Undo the run
      when: __gpu_observed is reachable
      vars:
        __gpu_run_to_undo: "{{ __gpu_settings.rollback_run or __gpu_last_run }}"
      block:
        - name: Go no further back than a repair of an environment that was not named
          ansible.builtin.fail:
            msg: >-
              The last change here was a repair of {{ __gpu_repaired_since | join(', ') }}. To undo it, name that in
              gpu_environments; to undo an earlier run, give it as gpu_rollback_run.
          when: __gpu_settings.rollback_run is none and __gpu_repaired_since | length > 0

        - name: Undo its installs
          ansible.builtin.import_tasks: steps/undo.yml

        - name: Undo its repairs
          gpufleet.cuda.gpu_repair:
            state: rollback
            environments: "{{ __gpu_settings.environments }}"
            when_busy: "{{ __gpu_settings.when_busy }}"
            run: "{{ __gpu_run_to_undo }}"
          register: __gpu_repaired
          when: __gpu_settings.environments | length > 0 and __gpu_run_to_undo | length > 0

        - name: Confirm
          ansible.builtin.import_tasks: steps/confirm.yml
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: rollback
