---
- name: Observe, plan, install, verify and report
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: install
