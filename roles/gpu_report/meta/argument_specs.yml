---
argument_specs:
  main:
    short_description: Write one report for all hosts of the play
    description:
      - Collects the C(gpu_result) that the role C(gpufleet.cuda.gpu) left on each host, writes the report as JSON,
        CSV and HTML, and prints a summary. Then it fails the hosts whose job failed.
    options:
      gpu_report_dir:
        description: The folder for the report, on the controller. A relative one starts from the working folder.
        type: str
        default: gpu-report
      gpu_report_fail_on:
        description: The least severity of a finding that fails its host, and so makes the run exit non-zero.
        type: str
        choices: [never, error, warning]
        default: never
      gpu_report_groups:
        description: The inventory groups whose hosts should match each other. By default, every group but C(all).
        type: raw
        default: []
      gpu_report_query:
        description: A JMESPath expression over the report. Its answer is printed as JSON.
        type: str
      gpu_report_labels:
        description: Names and values that say what the report is about, such as a cluster's id.
        type: dict
        default: {}
