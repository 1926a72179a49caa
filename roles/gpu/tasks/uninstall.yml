---
- name: Uninstall
  gpufleet.cuda.gpu_job:
    job: uninstall
  register: gpu_result
  failed_when: gpu_result.outcome is not defined

- name: Fail if the job did
  ansible.builtin.import_tasks: fail.yml
