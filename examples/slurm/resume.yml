---
# It asks again, since an administrator may have given the node another reason during the upgrade.
- name: Ask why the node is out of service
  ansible.builtin.command:
    argv: [sinfo, --noheader, --list-reasons, "--nodes={{ slurm_node | default(inventory_hostname) }}", --format=%E, --all]
  register: slurm_reason
  changed_when: false
  check_mode: false

- name: Give the node jobs again, if drain.yml took it out
  ansible.builtin.command:
    argv: [scontrol, update, "nodename={{ slurm_node | default(inventory_hostname) }}", state=resume]
  when: "'gpufleet.cuda upgrade' in slurm_reason.stdout_lines"
  changed_when: true
