---
- name: Fetch what a request needs into a folder, for hosts with no internet
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Fill the mirror
      ansible.builtin.include_role:
        name: gpufleet.cuda.gpu
        tasks_from: mirror
