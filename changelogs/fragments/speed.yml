---
minor_changes:
  - >-
    Jobs and ``gpu_facts`` send hosts only the code that each step needs, and none of Ansible's, so they start sooner. They no
    longer write an "Invoked with" line to a host's syslog.
  - An install no longer fills the page cache with the libraries that it writes.
bugfixes:
  - A host whose jobs use the files that would change is now drained, where ``gpu_drain_tasks`` is set, and not refused.
