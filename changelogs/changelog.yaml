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
