---
# Ansible skips later plays for hosts that failed, and all of them when every host did. So the first play only
# records failures, and the second writes the report and then fails those hosts.
- name: Do the job
  hosts: "{{ gpu_hosts | default('all') }}"
  serial: "{{ gpu_serial | default('100%') }}"
  become: "{{ __gpu_become }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Stop after a batch that failed
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_hosts_all | difference(ansible_play_batch) | map('extract', hostvars)
        | selectattr('__gpu_stops_later_batches', 'defined') | selectattr('__gpu_stops_later_batches') | length > 0

    - name: Do the job and record its failure
      block:
        - name: Do the job
          ansible.builtin.include_role:
            name: gpufleet.cuda.gpu
            tasks_from: "{{ __gpu_job }}"
      rescue:
        - name: Keep the failure for the report
          ansible.builtin.set_fact:
            __gpu_failure: "{{ ansible_failed_result }}"
            __gpu_stops_later_batches: "{{ __gpu_job in ['main', 'rollback'] }}"

- name: Report
  hosts: "{{ gpu_hosts | default('all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  roles:
    - gpufleet.cuda.gpu_report
