---
# It has no `serial`: a stack must suit the hosts of every batch, and those that cannot write it must find it written.
- name: Write the stacks that hosts share
  hosts: "{{ gpu_hosts | default('all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  ignore_unreachable: true
  vars:
    __gpu_shares_stacks: true
  tasks:
    - name: Share the stacks
      ansible.builtin.import_role:
        name: gpufleet.cuda.gpu
        tasks_from: share_stacks

- name: Bring gpu_stacks in line, and report
  ansible.builtin.import_playbook: plays/job.yml
  vars:
    __gpu_job: stacks
