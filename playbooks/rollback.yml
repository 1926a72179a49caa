---
- name: Undo the last run that changed each host
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: rollback
