---
- name: Give the node no new jobs
  ansible.builtin.command:
    argv: [scontrol, update, "nodename={{ inventory_hostname }}", state=drain, reason=CUDA upgrade]
  changed_when: true

- name: Wait for its jobs to end
  ansible.builtin.command:
    argv: [squeue, --noheader, "--nodelist={{ inventory_hostname }}"]
  register: slurm_jobs
  until: slurm_jobs.stdout == ''
  retries: 1440
  delay: 60
  changed_when: false
