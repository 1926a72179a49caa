---
argument_specs:
  main:
    short_description: Install cuDNN and CUDA libraries, and verify them
    description:
      - Observes the host, plans, installs and verifies. The outcome is left in C(gpu_result), also on failure.
      - A system-wide install needs C(become).
    options: &options
      gpu_components:
        description:
          - Requests such as V(cudnn), V(cudnn==8.9) or V(nccl>=2.22), as a list or with commas.
          - Another major joins the one installed, and the first named gives the headers. With none, nothing changes.
        type: raw
        default: []
      gpu_frameworks:
        description: What must work, such as V(tensorflow==2.16). What they need and the host lacks is installed.
        type: raw
        default: []
      gpu_cuda:
        description:
          - The CUDA to build on, as V(12), V(12.6) or V(12.6.0).
          - By default that of O(gpu_frameworks), else the toolkit's, else that of the frameworks found.
        type: raw
      gpu_assume:
        description: The C(compute_capability), one or a list, and the C(driver) to plan for in place of the host's.
        type: raw
        default: {}
      gpu_lock_file:
        description: A file on the controller with the exact builds for each OS. Written if absent, else obeyed.
        type: str
      gpu_allow_breakage:
        description: Go ahead with a plan that would break a working environment.
        type: bool
        default: false
      gpu_mirror_dir:
        description: The folder on the controller that the entry point C(mirror) fills.
        type: str
        default: gpu-mirror
      gpu_mirror_targets:
        description: The systems that it fills it for, such as V(debian-10) or V(ubuntu-22.04/aarch64).
        type: raw
        default: []
      gpu_repo_key:
        description: The path on the controller of the key of a mirror that was signed anew. By default, NVIDIA's key.
        type: str
      gpu_source:
        description: V(apt), V(dnf), V(tarball) or V(wheel). V(auto) takes the first of these that has the build.
        type: str
        default: auto
      gpu_state:
        description: V(present), or V(absent) to remove the components named.
        type: str
        default: present
      gpu_dependencies:
        description: Add what a component needs at run time and the host lacks.
        type: bool
        default: true
      gpu_dev:
        description: Install headers and the C(libX.so) names.
        type: bool
        default: true
      gpu_static:
        description: Install static libraries.
        type: bool
        default: false
      gpu_prefix:
        description: The folder of the store, on the host.
        type: str
        default: /opt/gpufleet
      gpu_system_wide:
        description: With V(false), no root is needed and nothing outside O(gpu_prefix) is touched.
        type: bool
        default: true
      gpu_replace_unmanaged:
        description:
          - Take over from a copy that someone else installed, reversibly.
          - Otherwise one that serves is kept untouched, and one in the way stops the run.
        type: bool
        default: false
      gpu_when_busy:
        description: V(refuse) or V(proceed), when a file that a running process has mapped would be moved aside.
        type: str
        default: refuse
      gpu_keep_generations:
        description: How many generations to keep, the current one included. Rollback needs two.
        type: int
        default: 3
      gpu_rollback_run:
        description: A report's C(run). Roll back only the hosts whose last change it made.
        type: raw
      gpu_mirror_url:
        description: NVIDIA's download server, or an C(http), C(https) or C(file) mirror with its layout.
        type: str
        default: https://developer.download.nvidia.com/compute
      gpu_mirror_username:
        description: For a mirror that asks for credentials. Only the server of O(gpu_mirror_url) gets them.
        type: raw
      gpu_mirror_password:
        description: The password or token of O(gpu_mirror_username). It appears in no log, fact or report.
        type: raw
      gpu_mirror_ca_file:
        description: A PEM file on the controller with the mirror's CA, which is trusted besides the system's.
        type: str
      gpu_mirror_proxy:
        description: The proxy on the way to the mirror, as C(http://[USER:PASSWORD@]HOST:PORT).
        type: raw
      gpu_download_on:
        description: V(host), or V(controller) to fetch each tarball once and send it. Wheels always go that way.
        type: str
        default: host
      gpu_cache_dir:
        description: Where the controller keeps the archives that it fetches. It is safe to delete.
        type: str
        default: ~/.cache/gpufleet
      gpu_environments:
        description: Python environments to inspect. Each is a path, or C(path) with the job's variables in C(env).
        type: raw
        default: []
      gpu_binaries:
        description: Programs or libraries to trace, in the same two forms.
        type: raw
        default: []
      gpu_discover:
        description: Also look for environments in the usual places.
        type: bool
        default: true
      gpu_verify:
        description: Verify after installing. A new generation is load-checked before the switch in any case.
        type: bool
        default: true
      gpu_verify_timeout:
        description: Seconds that each check may take.
        type: int
        default: 120
      gpu_verify_require_gpu:
        description: Fail a host on which a check was skipped for want of a GPU.
        type: bool
        default: false
      gpu_verify_gpus:
        description: The GPUs to check, by number or UUID as C(nvidia-smi -L) lists them. By default, all.
        type: raw
        default: []
      gpu_verify_busy_gpus:
        description: Also compute on GPUs that other processes are using.
        type: bool
        default: false
      gpu_verify_frameworks:
        description: Run each framework in its own environment, as that environment's owner.
        type: bool
        default: false
      gpu_verify_mnist:
        description: Build and run NVIDIA's sample mnistCUDNN.
        type: bool
        default: false
      gpu_verify_commands:
        description: Further checks. Each is a command, or an entry of O(gpufleet.cuda.gpu_verify#module:commands).
        type: raw
        default: []
  audit:
    short_description: Say which library each framework will really load, and what is wrong
    description: Observes and diagnoses. It changes nothing, runs nothing of a user's, and needs no root.
    options: *options
  verify:
    short_description: Prove what is installed
    description: Climbs the ladder of checks, from the files to computing on each GPU. It needs no root.
    options: *options
  rollback:
    short_description: Undo the last run that changed the host
    description: Undoes its changes to the store, to packages and to environments. Run again, it does nothing.
    options: *options
  repair:
    short_description: Mend the Python environments in gpu_environments
    description: Applies the fixes of their findings as their owner, and undoes them if the result is worse.
    options: *options
  deepspeed:
    short_description: The steps of the role gpu_deepspeed
    description: Use that role, which has the defaults of the C(gpu_deepspeed_*) variables.
    options: *options
  mirror:
    short_description: Fetch what a request needs into a folder, for hosts with no internet
    description: It runs on the controller, so one host is enough.
    options: *options
