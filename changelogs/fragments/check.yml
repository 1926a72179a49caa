---
major_changes:
  - "``gpufleet check`` says whether requirements, a lock file or an image would run on this machine, on a described one
    or on every host of a report, and which pins would. It installs nothing. There is a recipe for CI and a pre-commit hook."
minor_changes:
  - The command now depends on requests and resolvelib, and on tomli under Python 3.10. ``gpufleet.pyz`` carries them.
