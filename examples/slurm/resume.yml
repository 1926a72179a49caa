---
- name: Give the node jobs again
  ansible.builtin.command:
    argv: [scontrol, update, "nodename={{ inventory_hostname }}", state=resume]
  changed_when: true
