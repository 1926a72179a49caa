---
- name: Install
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Plan
      gpufleet.cuda.gpu_plan:
        settings: "{{ __gpu_settings }}"
        facts: "{{ __gpu_observed.ansible_facts.gpufleet }}"
      register: __gpu_planned
      when: __gpu_observed is reachable

    - name: Bring the store in line with the plan
      gpufleet.cuda.cuda_archive:
        state: "{{ __gpu_settings.state }}"
        archives: "{{ __gpu_planned.archives }}"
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

    - name: Confirm
      ansible.builtin.import_tasks: steps/confirm.yml
  rescue:
    - name: Take back an install that a check blames
      ansible.builtin.import_tasks: steps/take_back.yml
      when: __gpu_blamed | length > 0

    - name: Fail all the same
      ansible.builtin.fail:
        msg: "{{ __gpu_first_failure }}"
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: install
