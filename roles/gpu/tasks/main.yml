---
- name: Install
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Install
      ansible.builtin.import_tasks: steps/install.yml
  rescue:
    - name: Take back what a check blames, and fail
      ansible.builtin.import_tasks: steps/take_back.yml
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: install
