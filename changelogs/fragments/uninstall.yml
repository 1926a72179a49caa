---
minor_changes:
  - The playbook ``uninstall`` removes all that the collection put on a host, and puts back what it moved.
  - With ``gpu_state=absent``, ``gpu_components`` takes ``all``. If it is empty, what ``gpu_frameworks`` use is removed.
  - Under apt, packages that are removed are now purged.
bugfixes:
  - An apt list in which an entry is commented out keeps its mode.
