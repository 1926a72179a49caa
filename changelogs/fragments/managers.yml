---
breaking_changes:
  - "``gpufleet fix`` and ``repair.yml`` now run the environment's GPU packages before and after a repair, and report those
    that fail. To only read files, as before, add ``--quick`` or set ``gpu_verify_frameworks=false``."
  - In a uv, Poetry or pixi project, a repair now changes the project's file and its lock with that tool, which must be on
    the host and reach its index. Commit those files to keep the fix.
minor_changes:
  - A fix goes through uv, Poetry or pixi where one manages the environment, so that the next sync keeps it. Its steps have
    the new kind ``ProjectCommand``. Beside a ``requirements.txt``, a note gives the line to add.
  - A repair carries out conda's steps with conda, mamba or micromamba, and the fixes that only a run of a package suggests.
  - Check mode lists the dependencies that a repair would install.
  - An environment's facts have ``project``, ``requirements_file``, ``other_sites`` and ``from_url``.
bugfixes:
  - A repair that cures nothing, or after which a package that worked fails, is rolled back and is not reported as done.
  - A package on ``PYTHONPATH`` or in a parent environment is fixed where it lies. The fix used to install a hidden copy.
