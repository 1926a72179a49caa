---
# In a task of its own, since Ansible keeps no facts from one that fails.
- name: Fail if the job did
  ansible.builtin.fail:
    # The playbooks end with a summary. In a user's own play, this may be the only place that says it.
    msg: "{{ 'The summary below says why.' if __gpu_job is defined else gpu_result.error }}"
  when: gpu_result is reachable and gpu_result.error is not none
