---
# What `make run` does: NVIDIA's cuDNN wheel into .demo/ in this checkout, with no root and no GPU.
all:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      gpu_components: cudnn==9.3.0
      gpu_cuda: 12
      gpu_source: wheel
      gpu_system_wide: false
      gpu_prefix: "{{ inventory_dir | dirname }}/.demo"
      gpu_dependencies: false  # cuBLAS and NVRTC matter only on a GPU, and would double the download
