---
# `python -m tools.manual` writes the manual's tables from this. Each comment among the options starts a table.
argument_specs:
  main:
    short_description: Install cuDNN and CUDA libraries, and verify them
    description:
      - Detects the host, loads its OS's variables, installs and verifies. The outcome is left in C(gpu_result), also on failure.
      - A system-wide install needs C(become).
    options: &options
      # What to install
      gpu_components:
        description:
          - What to install, such as V(cudnn), V(cudnn==8.9) or V(nccl>=2.22).
          - With neither this nor O(gpu_frameworks), nothing changes, and a command is suggested.
        type: raw
        default: []
      gpu_frameworks:
        description:
          - What must work, such as V(tensorflow==2.16), V(torch==2.5+cu118), V(jax[cuda13]), V(onnxruntime),
            V(ctranslate2) or V(cupy).
          - What they need and the host lacks is installed.
        type: raw
        default: []
      gpu_cuda:
        description:
          - The CUDA to build on, as V(12), V(12.6) or V(12.6.0).
          - By default that of O(gpu_frameworks), else the toolkit's, else that of the frameworks found, else that of
            what the collection installed before.
        type: raw
      gpu_state:
        description:
          - V(present) keeps an installed build that satisfies the request. V(latest) takes the newest that fits the host.
          - V(absent) L(removes, docs/uninstall.md#one-component-or-one-framework) what O(gpu_components) names, which
            may be V(all), or else what O(gpu_frameworks) use. With O(gpu_cuda), only the builds for it go.
        type: str
        default: present
      gpu_exclusive:
        description: Remove the other versions of O(gpu_components) that the collection installed, such as an older major.
        type: bool
        default: false
      gpu_source:
        description:
          - V(apt), V(dnf), V(tarball) or V(wheel). V(auto) takes the first of these that has the build.
          - See L(apt and dnf, docs/apt.md).
        type: str
        default: auto
      gpu_dependencies:
        description:
          - Add what a component needs at run time and the host lacks, such as cuBLAS for cuDNN.
          - For TensorFlow and JAX that includes L(ptxas and libdevice, docs/store.md#ptxas-and-libdevice).
        type: bool
        default: true
      gpu_dev:
        description: Install headers and the C(libX.so) names.
        type: bool
        default: true
      gpu_static:
        description: Install static libraries, which wheels lack. Those that nvcc needs always come.
        type: bool
        default: false
      gpu_assume:
        description:
          - The C(compute_capability), one or a list, and the C(driver) to plan for in place of the host's.
          - Use it for an image that is built without its GPU.
        type: raw
        default: {}
      gpu_allow_breakage:
        description: >-
          Go ahead with a plan that would break, or is incompatible with, a framework that was found, or with a cuDNN
          that has no kernels for the host's GPU.
        type: bool
        default: false
      gpu_lock_file:
        description: A L(lock file, docs/variables.md#the-lock-file) on the controller. Written if absent, else used.
        type: str
      # Where and how
      gpu_prefix:
        description: The folder of L(the store, docs/store.md) on the host. It must be new or empty at first.
        type: str
        default: /opt/gpufleet
      gpu_system_wide:
        description: With V(false), no root is needed and nothing outside O(gpu_prefix) is touched.
        type: bool
        default: true
      gpu_replace_unmanaged:
        description:
          - Take over from L(a copy that someone else installed, docs/store.md#other-peoples-copies), reversibly.
          - Otherwise a copy that satisfies the request is kept, and a conflicting copy stops the run.
        type: bool
        default: false
      gpu_when_busy:
        description: V(refuse) or V(proceed), when a file that a running process has mapped would be replaced or removed.
        type: str
        default: refuse
      gpu_keep_generations:
        description: How many generations to keep, the current one included. Rollback needs two.
        type: int
        default: 3
      gpu_profile:
        description:
          - Put the store's toolkit into login shells, as E(PATH) and E(CUDA_HOME).
          - V(true), V(false), or V(auto) to do so if the host has no other nvcc.
        type: raw
        default: auto
      gpu_rollback_run:
        description: A report's C(run). Roll back only the hosts whose last change it made.
        type: raw
      gpu_os:
        description: Overrides L(what the collection knows of the host's OS, docs/ansible.md#what-differs-by-os), or describes another.
        type: raw
        default: {}
      gpu_drain_tasks:
        description:
          - A file of your own tasks, which runs before a host L(is changed, docs/recipes.md#a-rolling-upgrade).
          - V(slurm_drain) names the collection's tasks for Slurm.
        type: str
      gpu_resume_tasks:
        description: The same, for after the host has been changed and has passed its checks. For Slurm, V(slurm_resume).
        type: str
      # Clusters
      gpu_stacks:
        description:
          - The named stacks for C(stacks.yml), each with a modulefile.
          - 'Each name has C(components), C(frameworks) and C(cuda), or C(state: absent).'
        type: raw
        default: {}
      gpu_stacks_root:
        description: Each stack is a store in C(ROOT/NAME), and its modulefile is C(ROOT/modulefiles/gpufleet/NAME).
        type: str
        default: /opt/gpufleet-stacks
      gpu_keep_days:
        description: In a store that several hosts share, how long a replaced generation stays for jobs on other hosts.
        type: int
        default: 14
      # Downloads
      gpu_mirror_url:
        description: NVIDIA's download server, or L(a mirror, docs/recipes.md#no-internet) by C(https), C(http) or C(file).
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
        description:
          - The proxy on the way to the mirror, for the controller and the hosts, as C(http://[USER:PASSWORD@]HOST:PORT).
          - By default, E(https_proxy) and its like apply.
        type: raw
      gpu_repo_key:
        description: The path on the controller of the key of a mirror that was signed anew. By default, NVIDIA's key.
        type: str
      gpu_mirror_dir:
        description: The folder on the controller that C(mirror.yml) fills.
        type: str
        default: gpu-mirror
      gpu_mirror_targets:
        description: The systems that C(mirror.yml) fetches for, such as V(debian-10) or V(ubuntu-22.04/aarch64).
        type: raw
        default: []
      gpu_download_on:
        description:
          - V(host), or V(controller) to fetch each tarball once and send it to the hosts that lack it.
          - Wheels always go that way, fetched by pip with your settings.
        type: str
        default: host
      gpu_cache_dir:
        description: Where the controller keeps the archives that it fetches. It is safe to delete.
        type: str
        default: ~/.cache/gpufleet
      # What to inspect
      gpu_environments:
        description:
          - Python environments to inspect.
          - 'Each is a path, or has the variables of its jobs too: C({path: /srv/venv, env: {LD_LIBRARY_PATH: /opt/lib}}).'
        type: raw
        default: []
      gpu_binaries:
        description: Programs or libraries to trace, in the same two forms.
        type: raw
        default: []
      gpu_discover:
        description: Also look for environments in L(the usual places, docs/limits.md#what-an-audit-sees).
        type: bool
        default: true
      # Checks
      gpu_verify:
        description: Verify after installing. A new generation is load-checked before the switch in any case.
        type: bool
        default: true
      gpu_verify_timeout:
        description: Seconds that each check may take.
        type: int
        default: 120
      gpu_verify_require_gpu:
        description: Fail a host on which a check was skipped because it has no GPU.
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
        description: >-
          Run the GPU packages of Python environments, each as its environment's owner. With V(auto), C(verify.yml) runs
          those of O(gpu_environments), and so does a repair. With V(true), it and C(gpu.yml) run every environment that is found.
        type: raw
        default: auto
      gpu_verify_mnist:
        description: Build and run NVIDIA's sample mnistCUDNN.
        type: bool
        default: false
      gpu_verify_commands:
        description: L(Your own checks, docs/verify.md). Each is a command, or a dictionary as for the module C(gpu_verify).
        type: raw
        default: []
  audit:
    short_description: Say which library each framework will really load, and what is wrong
    description: Observes and diagnoses. It changes nothing, runs nothing of a user's, and needs no root.
    options: *options
  verify:
    short_description: Verify what is installed
    description: Runs the checks in order, from the files to computing on each GPU. It needs no root.
    options: *options
  rollback:
    short_description: Roll back the last run that changed the host
    description: Rolls back its changes to the store, to packages and to environments. Run again, it does nothing.
    options: *options
  repair:
    short_description: Repair the Python environments in gpu_environments
    description: Applies the fixes of their findings as their owner, and rolls them back automatically if they do not help.
    options: *options
  stacks:
    short_description: Install or update gpu_stacks, with a modulefile for each
    description: Each stack is a store of its own. It needs no root.
    options: *options
  uninstall:
    short_description: Remove all that the collection put on the host, and put back what it moved
    description: It refuses while files are in use. A driver stays unless C(gpu_driver_state) is V(absent).
    options: *options
  deepspeed:
    short_description: The steps of the role gpu_deepspeed
    description: Use that role, which has the defaults of the C(gpu_deepspeed_*) variables.
    options: *options
  mirror:
    short_description: Fetch what a request needs into a folder, for hosts with no internet
    description: It runs on the controller, so one host is enough.
    options: *options
  slurm_drain:
    short_description: Drain the node in Slurm, and wait for its jobs to end
    description: A node that is drained or down already keeps its state and its reason.
    options: &slurm
      slurm_node:
        description: Slurm's name for the node. By default, its name in the inventory.
        type: str
      slurm_poll_seconds:
        description: The time between two looks at the node's jobs. By default, a minute.
        type: int
  slurm_resume:
    short_description: Resume the node in Slurm, if slurm_drain drained it
    description: A node that someone has given another reason stays drained.
    options: *slurm
