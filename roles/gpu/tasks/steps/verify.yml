---
- name: Verify
  gpufleet.cuda.gpu_verify:
    prefix: "{{ __gpu_settings.prefix }}"
    libraries: "{{ __gpu_planned.libraries | default(omit) }}"
    checksums: "{{ __gpu_store_step.changed is not defined }}"  # an install compares them as it unpacks
    timeout: "{{ __gpu_settings.verify_timeout }}"
    gpus: "{{ __gpu_settings.verify_gpus }}"
    busy_gpus: "{{ __gpu_settings.verify_busy_gpus }}"
    require_gpu: "{{ __gpu_settings.verify_require_gpu }}"
    frameworks: "{{ __gpu_settings.verify_frameworks }}"
    environments: "{{ __gpu_settings.environments }}"
    mnist: "{{ __gpu_settings.verify_mnist }}"
    commands: "{{ __gpu_settings.verify_commands }}"
  register: __gpu_verified
