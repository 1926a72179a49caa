---
- name: Plan
  gpufleet.cuda.gpu_plan:
    settings: "{{ __gpu_settings | combine(__gpu_request | default({})) }}"
    facts: "{{ __gpu_observed.ansible_facts.gpufleet }}"
  register: __gpu_planned
  when: __gpu_observed is reachable

# A skipped task costs time on every host, so apt's are loaded only where the plan has packages.
- name: Install with apt
  ansible.builtin.include_tasks: steps/packages.yml
  when: __gpu_planned.package_sets | default([]) | length > 0

- name: Bring the store in line with the plan
  gpufleet.cuda.cuda_archive:
    archives: "{{ __gpu_planned.archives }}"
    remove: "{{ __gpu_planned.removed_archives }}"
    prefix: "{{ __gpu_settings.prefix }}"
    system_wide: "{{ __gpu_settings.system_wide }}"
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    when_busy: "{{ __gpu_settings.when_busy }}"
    keep_generations: "{{ __gpu_settings.keep_generations }}"
    download_on: "{{ __gpu_settings.download_on }}"
    cache_dir: "{{ __gpu_settings.cache_dir }}"
    timeout: "{{ __gpu_settings.verify_timeout }}"
    run: "{{ __gpu_settings.run }}"
  register: __gpu_applied
  when: __gpu_planned.request | default('') | length > 0

- name: Remove packages, now that what replaces them is there
  gpufleet.cuda.cuda_package:
    state: absent
    sets: "{{ __gpu_planned.removed_package_sets }}"
    replace_unmanaged: "{{ __gpu_settings.replace_unmanaged }}"
    when_busy: "{{ __gpu_settings.when_busy }}"
    run: "{{ __gpu_settings.run }}"
  register: __gpu_unpackaged
  when: __gpu_planned.removed_package_sets | default([]) | length > 0 and __gpu_applied is reachable

- name: Confirm
  ansible.builtin.import_tasks: steps/confirm.yml
