---
- name: Roll back
  ansible.builtin.import_playbook: gpufleet.cuda.rollback

- name: See the result
  hosts: all
  gather_facts: false
  tasks:
    - name: 9.1 is back
      ansible.builtin.assert:
        that: gpu_result.changed and gpu_result.checks[1].detail.endswith('reports 9.1.0')
