---
argument_specs:
  main:
    short_description: Prepare a host to compile and launch DeepSpeed jobs
    description:
      - Installs the development files of cuSPARSE, cuBLAS, cuSOLVER and cuRAND for the host's nvcc, and the tools.
      - The variables of the role C(gpufleet.cuda.gpu) apply too, apart from the request.
    options:
      gpu_deepspeed_user:
        description: Whose C(.deepspeed_env) is written. By default, that of the user who connected.
        type: str
      gpu_deepspeed_environment:
        description: The Python environment whose C(bin) goes first on the jobs' E(PATH).
        type: str
      gpu_deepspeed_env:
        description: Further variables for the jobs.
        type: dict
        default: {}
      gpu_deepspeed_tools:
        description:
          - The distribution's packages to install. Give none on a host without apt or dnf.
          - Under dnf, V(g++) stands for C(gcc-c++), and V(pdsh) brings C(pdsh-rcmd-ssh).
        type: list
        elements: str
        default: [pdsh, expect, ninja-build, g++]
