---
gpu_report_dir: gpu-report
