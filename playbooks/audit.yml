---
- name: Observe, diagnose and report
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: audit
