---
- name: Install
  ansible.builtin.import_playbook: gpufleet.cuda.gpu
  vars:
    gpu_components: cudnn==9.1
    gpu_cuda: 12
    gpu_source: wheel
    gpu_dependencies: false
