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
      ansible.builtin.raw: >-
        python3 -c 'import ctypes, os, sys;
        print("%d.%d" % sys.version_info[:2], os.getuid() > 0, ctypes.CDLL("libcudnn.so.8").cudnnGetVersion())'
      register: asked
      changed_when: false

    - name: It answers, was downloaded once for each host, and passed its checks
      ansible.builtin.assert:
        that:
          - asked.stdout | trim == pythons[inventory_hostname] ~ ' True 8907'
          - lookup('ansible.builtin.file', mirror_log).count('8.9.7.29_cuda12-archive') == 2
          - lookup('ansible.builtin.file', mirror_log).count('libcudnn8_8.9.7.29') == 1
          - report.hosts[inventory_hostname].plan[0].source == ('apt' if inventory_hostname == 'ubuntu2004' else 'tarball')
          - report.hosts[inventory_hostname].status == 'ok'
          - report.hosts[inventory_hostname].checks | selectattr('status', 'eq', 'passed') | length == 4
          - report.hosts[inventory_hostname].verdict == 'installed, GPU checks skipped'
        success_msg: "{{ inventory_hostname }} is {{ lab_host_is }}"

- name: Audit, repair and roll back on Python 3.7 and 3.8
  hosts: debian10,ubuntu2004
  gather_facts: false
  vars:
    gpu_environments: "{{ lab_environment }}"
    list_files: find {{ lab_environment }}/lib -type f -exec cksum {} + | sort
  tasks:
    - name: Audit
      ansible.builtin.include_role: {name: gpufleet.cuda.gpu, tasks_from: audit}

    - name: The environment's cuDNN is too old for its TensorFlow
      ansible.builtin.assert:
        that: gpu_result.status == 'error' and 'cudnn-older-than-build' in gpu_result.findings | map(attribute='id')

    - name: Roll the install back
      ansible.builtin.include_role: {name: gpufleet.cuda.gpu, tasks_from: rollback}
      vars:
        gpu_environments: []

    - name: The loader knows no cuDNN
      ansible.builtin.raw: /sbin/ldconfig -p
      register: known
      changed_when: false
      failed_when: "'libcudnn' in known.stdout or 'libc.so' not in known.stdout"

    - name: List the environment's files
      ansible.builtin.raw: "{{ list_files }}"
      register: before
      changed_when: false

    - name: Repair
      ansible.builtin.include_role: {name: gpufleet.cuda.gpu, tasks_from: repair}
      vars:
        gpu_verify_frameworks: false  # the frameworks are doubles, which cannot run

    - name: The environment now has the real cuDNN 9.3
      ansible.builtin.raw: >-
        python3 -c 'import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetVersion())'
        {{ lab_environment }}/lib/*/site-packages/nvidia/cudnn/lib/libcudnn.so.9
      register: asked
      changed_when: false
      failed_when: asked.stdout | trim != '90300' or gpu_result.status == 'error'

    - name: Roll the repair back
      ansible.builtin.include_role: {name: gpufleet.cuda.gpu, tasks_from: rollback}

    - name: The environment is as it was
      ansible.builtin.raw: "{{ list_files }}"
      register: after
      changed_when: false
      failed_when: after.stdout != before.stdout or 'libcudnn' not in after.stdout
