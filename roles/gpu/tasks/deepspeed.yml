---
- name: Prepare for DeepSpeed
  block:
    - name: Begin
      ansible.builtin.import_tasks: steps/begin.yml

    - name: Install the launcher's tools and a compiler
      gpufleet.cuda.cuda_package:
        tools: "{{ __gpu_tool_names }}"
        when_busy: "{{ __gpu_settings.when_busy }}"
        run: "{{ __gpu_settings.run }}"
      register: __gpu_tools
      when: __gpu_observed is reachable and __gpu_tool_names | length > 0
      vars:
        __gpu_tool_names: "{{ gpu_deepspeed_tools.split(',') | select if gpu_deepspeed_tools is string else gpu_deepspeed_tools }}"

    - name: Install the four development libraries
      ansible.builtin.import_tasks: steps/install.yml
      vars:
        __gpu_request: {components: [cusparse, cublas, cusolver, curand], frameworks: [], state: present, dev: true}

    - name: Write .deepspeed_env, and compile against the four headers
      gpufleet.cuda.gpu_deepspeed:
        user: "{{ gpu_deepspeed_user or omit }}"
        environment: "{{ gpu_deepspeed_environment or omit }}"
        variables: "{{ gpu_deepspeed_env }}"
        toolkits: "{{ ansible_facts.gpufleet.toolkits }}"
        timeout: "{{ __gpu_settings.verify_timeout }}"
      register: __gpu_prepared
      when: __gpu_observed is reachable
  rescue:
    - name: Take back what a check blames, and fail
      ansible.builtin.import_tasks: steps/take_back.yml
  always:
    - name: Conclude
      ansible.builtin.import_tasks: steps/conclude.yml
      vars:
        __gpu_job_name: deepspeed
