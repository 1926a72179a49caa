---
gpu_report_dir: gpu-report
gpu_report_fail_on: never
gpu_report_keep: 50
gpu_report_groups: []
gpu_report_query: null
gpu_report_labels: {}
