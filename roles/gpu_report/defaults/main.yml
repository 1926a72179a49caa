---
gpu_report_dir: gpu-report
gpu_report_fail_on: never
