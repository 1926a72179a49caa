---
minor_changes:
  - stacks.yml keeps named stacks on a shared mount, each planned for all the hosts that mount it, with a modulefile.
  - The report shows every stack and a pending reboot, and the finding stack-unfit names a stack that a host cannot run.
  - A toolkit also gets nvml.h, cuobjdump, nvdisasm, cu++filt and nvprune where its source has them, and the plan says
    what it lacks.
  - Asking for one installed major of a library moves the headers to it, and the plan says when they move.
bugfixes:
  - A run that is given gpu_report_fail_on outside the inventory no longer passes when no host matches.
