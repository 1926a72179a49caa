---
- name: Write the report as it stands, in case the run ends here  # noqa: run-once[task]
  gpufleet.cuda.gpu_report:
    hosts: "{{ ansible_play_hosts_all }}"
    dir: "{{ gpu_report_dir }}"
    keep: "{{ gpu_report_keep }}"
    groups: "{{ gpu_report_groups }}"
    labels: "{{ gpu_report_labels }}"
    interim: true
  run_once: true
