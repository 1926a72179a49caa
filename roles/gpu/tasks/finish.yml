---
# Ansible starts a task only when all hosts have ended the one before, so by now those that can write have written.
- name: Try again where a shared store is read-only
  ansible.builtin.include_tasks: again.yml
  when: gpu_result.waits_for_a_writer

- name: Tell a shared store what its read-only hosts use
  gpufleet.cuda._readers:
  failed_when: false
  ignore_unreachable: true
  when: gpu_result.writes_a_shared_store

- name: Fail if the job did
  ansible.builtin.import_tasks: fail.yml
