---
- name: Prepare for DeepSpeed
  ansible.builtin.include_role:
    name: gpufleet.cuda.gpu
    tasks_from: deepspeed
