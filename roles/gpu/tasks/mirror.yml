---
- name: Read the settings
  gpufleet.cuda.gpu_settings:
  register: __gpu_read

- name: Fill the mirror
  gpufleet.cuda.gpu_mirror:
    settings: "{{ __gpu_settings }}"
  register: gpu_result
  run_once: true  # noqa: run-once[task]
