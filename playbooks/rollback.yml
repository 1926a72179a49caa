---
- name: Undo the last run that changed each host
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: rollback
    __gpu_become: "{{ gpu_system_wide | default(true) | bool }}"
