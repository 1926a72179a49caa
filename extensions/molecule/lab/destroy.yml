---
- name: End the hosts and the mirror
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End them
      ansible.builtin.command:
        argv: ["{{ lookup('ansible.builtin.env', 'LAB_PYTHON') }}", -m, lab, down, "{{ molecule_ephemeral_directory }}/fleet"]
        removes: "{{ molecule_ephemeral_directory }}/fleet"
