---
- name: Fill the mirror
  gpufleet.cuda.gpu_mirror:
  register: gpu_result
  run_once: true  # noqa: run-once[task]
