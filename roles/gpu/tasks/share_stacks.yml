---
# Whatever goes wrong here, the job meets again and puts into the report.
- name: See which hosts share the stacks
  gpufleet.cuda._stacks:
    step: survey
    in_our_playbook: "{{ __gpu_shares_stacks is defined }}"
  failed_when: false

- name: Write the stacks that are shared
  gpufleet.cuda._stacks:
    step: write
    in_our_playbook: "{{ __gpu_shares_stacks is defined }}"
  failed_when: false
