---
- name: Share the stacks, unless the playbook has done that for all batches
  ansible.builtin.import_tasks: share_stacks.yml
  when: __gpu_job is not defined

- name: Bring the stacks in line
  gpufleet.cuda.gpu_job:
    job: stacks
  register: gpu_result
  failed_when: gpu_result.outcome is not defined

- name: Fail if the job did
  ansible.builtin.import_tasks: fail.yml
