---
- name: Verify
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Verify
      ansible.builtin.import_tasks: steps/verify.yml
      when: __gpu_observed is reachable
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: verify
