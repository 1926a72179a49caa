---
# A node that is drained or down already has someone's reason. It keeps that, and so resume.yml leaves it alone.
# Where Slurm has another name for the node than the inventory, give that as slurm_node.
- name: Ask why the node is out of service, if it is
  ansible.builtin.command:
    argv: [sinfo, --noheader, --list-reasons, "--nodes={{ slurm_node | default(inventory_hostname) }}", --format=%E, --all]
  register: slurm_reason
  changed_when: false
  check_mode: false

- name: Give the node no new jobs
  ansible.builtin.command:
    argv: [scontrol, update, "nodename={{ slurm_node | default(inventory_hostname) }}", state=drain, reason=gpufleet.cuda upgrade]
  when: slurm_reason.stdout == ''
  changed_when: true

- name: Wait for its jobs to end
  ansible.builtin.command:
    argv: [squeue, --noheader, --all, "--nodelist={{ slurm_node | default(inventory_hostname) }}"]
  register: slurm_jobs
  until: slurm_jobs.stdout == ''
  retries: "{{ 86400 // slurm_poll_seconds | default(60) | int }}"
  delay: "{{ slurm_poll_seconds | default(60) }}"
  changed_when: false
  when: not ansible_check_mode
