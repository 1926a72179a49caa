---
- name: Audit
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: audit
