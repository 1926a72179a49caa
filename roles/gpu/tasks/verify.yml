---
- name: Verify
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Verify
      gpufleet.cuda.gpu_verify:
        prefix: "{{ __gpu_settings.prefix }}"
        timeout: "{{ __gpu_settings.verify_timeout }}"
      register: __gpu_verified
      when: __gpu_observed is reachable
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: verify
        __gpu_steps: [__gpu_read, __gpu_observed, __gpu_verified]
