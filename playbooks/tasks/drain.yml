---
- name: See whether the host is up
  ansible.builtin.raw: "true"
  changed_when: false
  check_mode: false
  register: __gpu_greeted

# From here on a lost connection counts, or the job would go ahead on a host that is not drained.
- name: Run the drain tasks
  ansible.builtin.include_tasks:
    file: "{{ [lookup('ansible.builtin.env', 'PWD'), gpu_drain_tasks] | path_join }}"
    apply:
      ignore_unreachable: false
  when: __gpu_greeted is reachable

- name: Keep for the report that it is down
  ansible.builtin.set_fact:
    __gpu_failure: "{{ __gpu_greeted }}"
  when: __gpu_greeted is unreachable
