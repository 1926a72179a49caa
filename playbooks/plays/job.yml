---
# Ansible skips later plays for hosts that failed, and all of them when every host did. So the first play only
# records failures, and the second writes the report and then fails those hosts.
- name: Do the job
  hosts: "{{ gpu_hosts | default('all') }}"
  serial: "{{ gpu_serial | default('100%') }}"
  gather_facts: false
  ignore_unreachable: true
  vars:
    __gpu_changes_hosts: "{{ __gpu_job not in ['audit', 'verify'] }}"
  tasks:
    - name: Stop after a batch that failed
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_hosts_all | difference(ansible_play_batch) | map('extract', hostvars)
        | selectattr('__gpu_stops_later_batches', 'defined') | selectattr('__gpu_stops_later_batches') | length > 0

    - name: Do the job and record its failure
      block:
        - name: Do the job as root
          ansible.builtin.include_tasks:
            file: ../tasks/batch.yml
            apply:
              become: true
          when: __gpu_changes_hosts and gpu_system_wide | default(true) | bool

        # With no `become` here, --become and the inventory decide.
        - name: Do the job as the user who connects
          ansible.builtin.include_tasks: ../tasks/batch.yml
          when: not (__gpu_changes_hosts and gpu_system_wide | default(true) | bool)
      rescue:
        - name: Keep the failure for the report
          ansible.builtin.set_fact:
            __gpu_failure: "{{ ansible_failed_result }}"
            __gpu_stops_later_batches: "{{ __gpu_changes_hosts }}"

- name: Report
  hosts: "{{ gpu_hosts | default('all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  roles:
    - gpufleet.cuda.gpu_report
