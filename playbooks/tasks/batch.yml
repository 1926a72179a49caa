---
- name: Drain the host
  ansible.builtin.include_tasks: "{{ [lookup('ansible.builtin.env', 'PWD'), gpu_drain_tasks] | path_join }}"
  when: __gpu_changes_hosts and gpu_drain_tasks | default('', true) | length > 0

- name: Do the job
  ansible.builtin.include_role:
    name: gpufleet.cuda.{{ 'gpu_deepspeed' if __gpu_job == 'deepspeed' else 'gpu' }}
    tasks_from: "{{ 'main' if __gpu_job == 'deepspeed' else __gpu_job }}"

- name: Put the host back into service
  ansible.builtin.include_tasks: "{{ [lookup('ansible.builtin.env', 'PWD'), gpu_resume_tasks] | path_join }}"
  when: __gpu_changes_hosts and gpu_resume_tasks | default('', true) | length > 0 and not gpu_result.error
