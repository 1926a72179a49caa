---
- name: Start the hosts and the mirror
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start them
      ansible.builtin.command:
        argv: >-
          {{ [lookup('ansible.builtin.env', 'LAB_PYTHON'), '-m', 'lab', 'up', molecule_ephemeral_directory ~ '/fleet']
             + lookup('ansible.builtin.env', 'LAB_SYSTEMS').split() }}
      register: started
      changed_when: true

    - name: Put them in the inventory
      ansible.builtin.copy:
        dest: "{{ molecule_ephemeral_directory }}/inventory/lab.yml"
        content: "{{ {'all': {'hosts': started.stdout | from_json, 'vars': folders}} | to_nice_yaml }}"
        mode: "0644"
      vars:
        folders:
          gpu_report_dir: "{{ molecule_ephemeral_directory }}/fleet/report"
          gpu_cache_dir: "{{ molecule_ephemeral_directory }}/fleet/cache"
