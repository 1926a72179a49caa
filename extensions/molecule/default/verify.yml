---
- name: Use cuDNN as an ordinary user
  hosts: all
  gather_facts: false
  vars:
    ansible_user: alice
    report: "{{ lookup('ansible.builtin.file', gpu_report_dir ~ '/report.json') | from_json }}"
    pythons: {debian10: "3.7", ubuntu2004: "3.8", debian12: "3.11"}
  tasks:
    - name: Ask it its version
      ansible.builtin.command:
        argv:
          - python3
          - -c
          - |
            import ctypes, os, sys
            print("%d.%d" % sys.version_info[:2], os.getuid() > 0, ctypes.CDLL("libcudnn.so.8").cudnnGetVersion())
      register: asked
      changed_when: false

    - name: It answers, was downloaded once for each host, and passed its checks
      ansible.builtin.assert:
        that:
          - asked.stdout == pythons[inventory_hostname] ~ ' True 8907'
          - lookup('ansible.builtin.file', mirror_log).count('8.9.7.29_cuda12-archive') == 2
          - lookup('ansible.builtin.file', mirror_log).count('libcudnn8_8.9.7.29') == 1
          - report.hosts[inventory_hostname].plan[0].source == ('apt' if inventory_hostname == 'ubuntu2004' else 'tarball')
          - report.hosts[inventory_hostname].status == 'ok'
          - report.hosts[inventory_hostname].checks | selectattr('status', 'eq', 'passed') | length == 4
          - report.hosts[inventory_hostname].verdict == 'installed, GPU checks skipped'
        success_msg: "{{ inventory_hostname }} is {{ lab_host_is }}"
