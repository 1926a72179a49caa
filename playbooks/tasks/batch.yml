---
- name: Drain the host
  ansible.builtin.include_tasks: drain.yml
  when: __gpu_changes_hosts and gpu_drain_tasks | default('', true) | length > 0

- name: Do the job
  ansible.builtin.include_role:
    name: gpufleet.cuda.{{ 'gpu_deepspeed' if __gpu_job == 'deepspeed' else 'gpu' }}
    tasks_from: "{{ 'main' if __gpu_job == 'deepspeed' else __gpu_job }}"
  when: __gpu_greeted | default({}) is reachable

- name: Stop later batches if the host was lost on the way
  ansible.builtin.set_fact:
    __gpu_stops_later_batches: true
  when: __gpu_changes_hosts and gpu_result is defined and gpu_result.status == 'unreachable' and gpu_result.facts is not none

- name: Put the host back into service
  ansible.builtin.include_tasks:
    file: "{{ [lookup('ansible.builtin.env', 'PWD'), gpu_resume_tasks] | path_join }}"
    apply:
      ignore_unreachable: false
  when:
    - __gpu_changes_hosts and gpu_resume_tasks | default('', true) | length > 0
    - gpu_result is defined and gpu_result.error is none
