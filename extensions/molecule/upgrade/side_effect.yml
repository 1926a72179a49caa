---
- name: Upgrade under a running job
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the job
      ansible.builtin.command:
        argv: [python3, -c, "{{ lookup('ansible.builtin.file', 'job.py') }}"]
        chdir: /srv
      async: 900
      poll: 0
      register: job
      changed_when: true

    - name: Wait until it has loaded cuDNN
      ansible.builtin.wait_for:
        path: /srv/loaded

    - name: Upgrade, and try to prune the job's generation
      ansible.builtin.include_role:
        name: gpufleet.cuda.gpu
      vars:
        gpu_components: cudnn==9.3
        gpu_dependencies: false
        gpu_keep_generations: 1

    - name: Let the job go on
      ansible.builtin.file:
        path: /srv/go
        state: touch
        mode: "0644"

    - name: Wait for its end
      ansible.builtin.async_status:
        jid: "{{ job.ansible_job_id }}"
      register: ended
      until: ended is finished
      retries: 60
      delay: 1

    - name: The job stayed on 9.1, while new ones get 9.3
      ansible.builtin.assert:
        that:
          - ended.stdout_lines == ['90100 0 0', '9.1.0']
          - gpu_result.checks[1].detail.endswith('reports 9.3.0')
