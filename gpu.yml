---
- name: Install, verify and report
  ansible.builtin.import_playbook: playbooks/gpu.yml
