---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release. The store, the record of packages, repairs
        and lock files have format 1, and the report has schema 1.
    release_date: '2026-12-25'
  0.2.0:
    changes:
      breaking_changes:
        - A misspelt variable given with ``-e`` stops a run if it would have narrowed
          or reversed the change.
        - Expect findings on hosts that were ``ok``, and so more failures under ``gpu_report_fail_on``.
          What cannot be inspected is now a warning, and so is a host with ``fleet-skew``.
        - On RHEL and its kin, ``gpu_source=auto`` now prefers dnf for what is not
          installed yet. ``tarball`` keeps the earlier choice.
        - Only hosts that will change are drained and resumed. A host that an earlier
          run left drained is yours to resume.
        - 'Run ``mirror.yml`` again for an offline mirror, and lock anew where there
          is a lock file: plans for TensorFlow and JAX now include ptxas and libdevice.'
        - The checkout's ``ansible.cfg`` fails on an inventory that cannot be parsed,
          and no longer hides deprecation warnings.
        - '``requirements.txt`` takes the newest ansible-core. The collection runs
          on Python 3.7 and 3.8 under any of them. Your own tasks on such hosts, drain
          and resume tasks too, need ``raw``, ``script``, ``delegate_to`` or an older
          core.'
      minor_changes:
        - A rollback needs no variable repeated, and undoes all of a run or none.
          Repairing or rolling back what is your own asks for no root.
        - An environment's fixes are chosen together, and keep to its pins, the driver
          and the GPUs. ``repair.yml`` carries out every one that takes only wheels.
          It refuses an environment of root's that is only partly writable by others.
        - Findings for other packages' native code, the GPU's architecture, CPU builds,
          the driver's health, cuda-compat, Fabric Manager, container engines, compiling
          at run time, and versions that miscompute together. Environments of pixi,
          hatch, micromamba, asdf and mise, of Jupyter's kernels and of running processes
          are found.
        - The command ``gpufleet``, with ``doctor``, ``fix`` and ``undo``, for one
          environment and with no Ansible.
        - The module ``gpu_job`` runs a whole job as one task.
        - The report tells a job's outcome apart from the host's health, keeps a history,
          says what has changed since, and writes metrics for Prometheus. Its page
          searches by field and version. ``gpu_report_fail_on=change`` is a gate for
          drift. Passed checks are printed only with ``-v``, and ``report.csv`` has
          more columns, at its end.
        - The tables cover TensorFlow 2.22, torch 2.16, JAX 0.12, ONNX Runtime 1.32,
          CTranslate2 4.9, CuPy 14.3 and CUDA 13.5, and ``make tables`` rewrites them.
        - '``examples/databricks-fix.sh`` mends a Databricks runtime with one file.'
        - dnf, for RHEL, Rocky, Alma, Oracle and CentOS Stream 8 to 10, and Amazon
          Linux 2023.
      release_summary: All that 0.1.0 stored is read as it is, and its last run on
        each host can still be undone.
    release_date: '2026-12-26'
  0.3.0:
    changes:
      bugfixes:
        - A host whose jobs use the files that would change is now drained, where
          ``gpu_drain_tasks`` is set, and not refused.
        - A path in a pruned generation, such as the nvcc that CMake has saved, keeps
          working while its build is installed.
        - A run that is given gpu_report_fail_on outside the inventory no longer passes
          when no host matches.
        - An apt list in which an entry is commented out keeps its mode.
        - An upgrade through one host of a shared prefix no longer prunes the generation
          that another host loads.
        - The page confirms a second copy for as long as the first.
        - When a package's script fails under apt, the error quotes its last words.
        - A host's ``PYTHONUNBUFFERED`` no longer slows each step.
      minor_changes:
        - A toolkit also gets nvml.h, cuobjdump, nvdisasm, cu++filt and nvprune where
          its source has them, and the plan says what it lacks.
        - An install no longer fills the page cache with the libraries that it writes.
        - Asking for one installed major of a library moves the headers to it, and
          the plan says when they move.
        - Jobs and ``gpu_facts`` send hosts only the code that each step needs, and
          none of Ansible's, so they start sooner. They no longer write an "Invoked
          with" line to a host's syslog.
        - Several hosts can share one store, also read-only. What a host is linked
          to is never pruned, and a replaced generation stays for ``gpu_keep_days``.
        - The findings ``store-unreachable`` and ``store-behind``.
        - The findings about a missing or unfit driver, Fabric Manager and the container
          toolkit name ``driver.yml`` as their fix, where it would not be refused.
        - The lock file and ``mirror.yml`` cover the driver. A lock file gets format
          2 once it holds a driver, and format 1 is read as before.
        - The playbook ``driver`` and the role ``gpu_driver`` install the driver,
          Fabric Manager and the container toolkit, by apt or dnf. No driver that
          they installed has yet driven a real GPU.
        - The playbook ``uninstall`` removes all that the collection put on a host,
          and puts back what it moved.
        - The report shows every stack and a pending reboot, and the finding stack-unfit
          names a stack that a host cannot run.
        - Under apt, packages that are removed are now purged.
        - With ``gpu_state=absent``, ``gpu_components`` takes ``all``. If it is empty,
          what ``gpu_frameworks`` use is removed.
        - '``cuda_archive`` has the options ``keep_days``, ``profile``, ``stack``,
          ``readers`` and ``archives[].headers``, and the state ``purged``.'
        - '``env.sh`` also sets ``CUDA_PATH``, ``CMAKE_PREFIX_PATH`` and ``PKG_CONFIG_PATH``,
          and has the stubs on ``LIBRARY_PATH``.'
        - '``gpu_profile`` puts the installed nvcc into login shells, as ``PATH``
          and ``CUDA_HOME``.'
        - stacks.yml keeps named stacks on a shared mount, each planned for all the
          hosts that mount it, with a modulefile.
      release_summary: All that 0.1.0 and 0.2.0 stored is read as it is.
    fragments:
      - driver-plans.yml
      - driver.yml
      - last.yml
      - speed.yml
      - stacks.yml
      - store.yml
      - uninstall.yml
    modules:
      - description: Remove the collection's packages, repository, stacks, repairs
          and records
        name: gpu_uninstall
        namespace: ''
    release_date: '2026-12-29'
