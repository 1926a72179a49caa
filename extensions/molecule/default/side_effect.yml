---
- name: See what check mode did
  hosts: all
  gather_facts: false
  tasks:
    - name: Look for the store
      ansible.builtin.raw: ls /opt
      register: listed
      changed_when: false

    - name: It planned, and neither fetched nor wrote
      ansible.builtin.assert:
        that:
          - report.hosts[inventory_hostname].plan | map(attribute='version') | list == ['8.9.7.29', '12.4.5.8', '12.4.127']
          - "'.tar.xz' not in lookup('ansible.builtin.file', mirror_log)"
          - "'.deb' not in lookup('ansible.builtin.file', mirror_log)"
          - "'gpufleet' not in listed.stdout"
      vars:
        report: "{{ lookup('ansible.builtin.file', gpu_report_dir ~ '/report.json') | from_json }}"
