---
- name: Remove all that the collection put on each host
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: uninstall
