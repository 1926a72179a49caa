---
- name: Prepare hosts to compile and launch DeepSpeed jobs, and report
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: deepspeed
