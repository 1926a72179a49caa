---
minor_changes:
  - The lock file and ``mirror.yml`` cover the driver. A lock file gets format 2 once it holds a driver, and format 1 is read as before.
  - The findings about a missing or unfit driver, Fabric Manager and the container toolkit name ``driver.yml`` as their fix, where it would not be refused.
