---
- name: Upgrade under a running job
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the job, and wait until it has loaded cuDNN
      ansible.builtin.raw: |
        cd /srv
        { python3 -c {{ lookup('ansible.builtin.file', 'job.py') | quote }}; touch ended; } </dev/null >output 2>&1 &
        until [ -e loaded ] || [ -e ended ]; do sleep 0.1; done
      changed_when: true
      vars:
        ansible_ssh_use_tty: false  # the job would end with the terminal

    - name: Upgrade, and try to prune the job's generation
      ansible.builtin.include_role:
        name: gpufleet.cuda.gpu
      vars:
        gpu_components: cudnn==9.3
        gpu_dependencies: false
        gpu_keep_generations: 1

    - name: Let the job go on to its end
      ansible.builtin.raw: cd /srv; touch go; until [ -e ended ]; do sleep 0.1; done; cat output
      register: ended
      changed_when: true

    - name: The job stayed on 9.1, while new ones get 9.3
      ansible.builtin.assert:
        that:
          - ended.stdout_lines == ['90100 0 0', '9.1.0']
          - gpu_result.checks[1].detail.endswith('reports 9.3.0')
