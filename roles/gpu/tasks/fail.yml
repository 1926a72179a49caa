---
# In a task of its own, since Ansible keeps no facts from one that fails.
- name: Fail if the job did
  ansible.builtin.fail:
    msg: "{{ gpu_result.error }}"
  when: gpu_result is reachable and gpu_result.error is not none
