---
- name: Install
  ansible.builtin.import_playbook: gpufleet.cuda.gpu
  vars:
    gpu_components: cudnn==8.9.7
    gpu_cuda: 12
