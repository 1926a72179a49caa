---
- name: Write the report  # noqa: run-once[task]
  gpufleet.cuda.gpu_report:
    hosts: "{{ ansible_play_hosts_all }}"
    dir: "{{ gpu_report_dir }}"
    fail_on: "{{ gpu_report_fail_on }}"
    groups: "{{ gpu_report_groups }}"
    labels: "{{ gpu_report_labels }}"
    query: "{{ gpu_report_query or omit }}"
  register: __gpu_report_written
  run_once: true

- name: Fail the hosts whose job failed, or that have findings to fail on
  ansible.builtin.fail:
    msg: "{{ __gpu_report_written.errors[inventory_hostname] }}"
  when: inventory_hostname in __gpu_report_written.errors
