---
minor_changes:
  - A fix is tried on a simulation of the host before it is offered. ``gpufleet doctor`` and repairs also hold it against the
    package index, and name exact releases. A fix that could not be tried says so.
  - An environment that lacks one of NVIDIA's libraries, or gets too old a copy from the host, is offered a wheel before a
    run of ``gpu.yml``.
  - A framework that the driver cannot run gets another build of its release before an older release.
bugfixes:
  - A fix no longer removes a wheel that another framework needs, installs the wheel that has just failed, or asks the public
    index for a package that came from a URL or has a local version.
  - A wheel's library that was overwritten with another library is found, and its wheel is installed again.
  - An audit now finds the libraries that CuPy 14 lacks, although it no longer links them.
