---
- name: Add NVIDIA's repository
  gpufleet.cuda.cuda_repository:
    key_file: "{{ __gpu_settings.repo_key }}"
  register: __gpu_sourced
  when: __gpu_planned.needs_repository

- name: Install and pin the packages
  gpufleet.cuda.cuda_package:
    state: present
    sets: "{{ __gpu_planned.package_sets }}"
    repository: "{{ {'key_file': __gpu_settings.repo_key} if __gpu_planned.needs_repository else omit }}"
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    when_busy: "{{ __gpu_settings.when_busy }}"
    run: "{{ __gpu_settings.run }}"
  register: __gpu_packaged
