---
- name: Mend the Python environments in gpu_environments, and report
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: repair
