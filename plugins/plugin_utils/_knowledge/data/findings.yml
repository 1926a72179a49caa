---
# Every finding that can be raised. `python -m tools.manual` writes docs/findings.md from this.
#
# group:    the table that lists it
# summary:  what is found, in one line
# messages: what programs print when they meet the fault, as people search for it; `...` stands for any text
# text:     its section, in Markdown
#
# yamllint disable rule:line-length

cudnn-older-than-build:
  group: libraries
  summary: a framework loads an older cuDNN than it was built with
  messages:
    - "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0"
    - "RuntimeError: cuDNN version incompatibility: PyTorch was compiled against ..."
    - "DNN library initialization failed. Look at the errors above for more details"
    - "UNIMPLEMENTED: DNN library is not found"
  text: |
    A framework needs the major that it was built with, and at least that minor. Usually another package's wheel, or a
    folder on `LD_LIBRARY_PATH`, comes before the right copy. [repair.yml](recipes.md#a-cudnn-mismatch) fixes the former.

library-missing:
  group: libraries
  summary: no copy of a library that is needed is on the host
  messages:
    - "libcudnn.so.8: cannot open shared object file: No such file or directory"
    - "Cannot dlopen some GPU libraries"
    - "Could not load dynamic library 'libcudnn.so.8'"
    - "Library libcublas.so.12 is not found or cannot be loaded"
  text: |
    The host has no compatible copy; the evidence says why for each. The fix stays within the environment if it can, and
    else installs the major that is needed beside the others.
    It is not raised on a host that has no GPU and nothing of NVIDIA's.

    On a GPU host, it also covers a cuDNN or cuBLAS that any package names in its code, to open it at run time. That is an
    error for Paddle, which needs them. For other packages it is a warning for cuDNN, and otherwise information.

library-unreachable:
  group: libraries
  summary: the library is on the host, but the program does not look there
  messages:
    - "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9, libcudnn_ops.so}"
    - "Failed to load library libonnxruntime_providers_tensorrt.so with error: libnvinfer.so.10: cannot open shared object file"
    - "Invalid handle. Cannot load symbol cudnnCreateTensorDescriptor"
  text: |
    The library is on the host, often in a wheel, but this program does not look there. Nothing needs installing.

    A framework's optional plugin is judged once a wheel of its library is installed, as TensorRT's is in `tensorrt_libs/`.
    It is only a warning if another package brought that wheel along, or where `onnxruntime.preload_dlls()` would find it.

    On a recent glibc, cuDNN 8.5 and 8.6 abort
    without a file named exactly `libcuda.so`, and 8.7 without `libnvrtc.so`; the fix is that link.

mixed-install:
  group: libraries
  summary: one process would take parts of cuDNN from two versions
  messages:
    - "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"
    - "CUDNN_STATUS_VERSION_MISMATCH"
    - "Could not load library libcudnn_cnn_train.so.8. Error: ... undefined symbol"
  text: |
    cuDNN opens its parts late, each by a search of its own, so one process can take them from two versions. It may fail
    only in the backward pass. The fix puts one whole copy first.

symbol-missing:
  group: libraries
  summary: the copy that loads lacks a needed function
  messages:
    - "libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12"
    - "libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent"
  text: |
    The copy that loads has the right name, but is too old for the code that calls it. Where conda installed another major
    of the library, so that an old toolkit's copy loads instead, the finding names conda's package and the fix is conda's.

    `iJIT_NotifyEvent` is missing when conda's torch loads MKL 2024.1 or later. The fix takes an earlier MKL.

glibc-too-old:
  group: libraries
  summary: a library needs a newer glibc or libstdc++ than the host has
  messages:
    - "version `GLIBC_2.28' not found"
  text: |
    The library needs a newer glibc or libstdc++ than the host has. The fix takes an earlier build. It also covers any
    library on `LD_LIBRARY_PATH` that a package links, such as the host's libGL under Apptainer's `--nv`.

soname-mismatch:
  group: libraries
  summary: a file is not the library that its name says
  messages:
    - "invalid ELF header"
    - "version `libcudnn.so.8' not found"
  text: |
    A file or link is not the library that its name says, as after `ln -s libcudnn.so.9 libcudnn.so.8`, or it is damaged.

broken-links:
  group: libraries
  summary: a library's links dangle, or are full copies
  messages:
    - "ldconfig: libcudnn.so.8 is not a symbolic link"
  text: |
    Links dangle, or a copy without `-P` left full files where links belong. ldconfig then cannot keep them current.

store-unreachable:
  group: libraries
  summary: the collection's loader file names a folder that is not there, or not in the loader's cache
  text: |
    The store is not mounted, or it was deleted, so programs lose the libraries that it gave them. Mount it, or run
    `gpu.yml` or `uninstall.yml` on the host. If ldconfig ran while it was not mounted, run ldconfig again.

store-behind:
  group: libraries
  summary: a shared store has changed, and this host has not followed yet
  text: |
    The host was left out of the run that changed [the store](store.md#a-store-that-hosts-share). It keeps the
    generation that it has, which is not pruned, so this is only information. Its next run of `gpu.yml` links it to the
    current one.

known-bad-pair:
  group: libraries
  summary: two versions load together, and are known to fail or miscompute
  text: |
    A framework or a program gets versions that load together, and are known to fail or to miscompute. It is an error where
    the framework refuses to use the GPU with them, and otherwise a warning.

    | versions | where | effect | what to do |
    |---|---|---|---|
    | cuDNN before 9.10.1 with cuBLAS 12.9 | hosts with several GPUs | matrix products can be wrong; JAX refuses from 0.6.2 | cuDNN 9.10.2, or cuBLAS 12.8 |
    | cuDNN 9.10.0 | JAX | some data types have other numbers; JAX refuses from 0.6.2 | cuDNN 9.10.2 |
    | cuBLAS 12.8 to 13.1 | JAX on compute capability 10 and 11 | kernels that run at the same time can corrupt results | cuBLAS 13.2, and so JAX for CUDA 13 |

    Plans follow the same rules, which are in `plugins/plugin_utils/_knowledge/data/pairs.yml`. A request with no exact
    version avoids these pairs. A pair that you name exactly is installed with a note, or refused if a framework in
    `gpu_frameworks` would refuse it.

extension-mismatch:
  group: Python packages
  summary: a package was built for another torch, CUDA or C++ library
  messages:
    - "flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationE..."
    - "RuntimeError: operator torchvision::nms does not exist"
    - "ImportError: libcudart.so.13: cannot open shared object file: No such file or directory"
    - "OSError: Could not load this library: .../libtorchaudio.so"
    - "xFormers can't load C++/CUDA extensions"
    - "Configured CUDA binary not found at .../libbitsandbytes_cuda129.so"
    - "libstdc++.so.6: version `GLIBCXX_3.4.32' not found"
  text: |
    A package was built for another torch, TensorFlow, CUDA major or C++ library than the one that loads. Every package
    whose shared objects link CUDA or a framework is traced as it would load after that framework, editable installs
    included. The fix replaces the package and leaves the framework and CUDA as they are.

    | what is found | severity | fix |
    |---|---|---|
    | it needs a symbol or library that the framework lacks | error; a warning if its main code loads | the release for this torch, else a build from source |
    | it links another CUDA major | error; a warning if that runtime loads too | its build for this CUDA |
    | it has a file for each CUDA, and none that it would open for torch's | error | a later release |
    | it needs a newer glibc or libstdc++ | error | conda's libstdc++ in a conda environment, else a build from source |
    | its requirement on the framework is unmet | error if it links it and asks for another or a later minor, else a warning | a release that accepts it |
    | a package of pure Python has such a requirement | a warning if it asks for a later minor, else information | the same |
    | an op in `~/.cache/torch_extensions`, `TORCH_EXTENSIONS_DIR` or FlashInfer's cache is stale | warning | remove it, so that it is compiled again |

    Optional objects raise no alarm: those named for other CUDAs or torches, and plugins for what is not installed, such
    as ROCm, FFmpeg or MPI. Nothing is imported, so an object counts as optional by its name and by what else of its
    package loads. A package of the right build that misses a library gets [library-missing](#library-missing) or
    [library-unreachable](#library-unreachable).

run-failed:
  group: Python packages
  summary: a package fails to import or to do its work, and no other finding explains it
  text: |
    Only a run raises it: `gpufleet doctor` or `verify.yml`. The evidence quotes the error, and then whatever may have
    caused it. The fix goes by the first of these lines that suggests one. It has not been tried. The finding is only a
    warning for an unknown package that another one brought along, since a job may never import it.

    | line | meaning |
    |---|---|
    | `set` | the package was run again without this variable, and the error went away |
    | `uses` | a file that the process got through `LD_LIBRARY_PATH`, `LD_PRELOAD` or `PYTHONPATH` |
    | `file` | a file of the package, or of one that it requires, is gone or has another size than was installed |
    | `needs` | a requirement of one of those packages is not installed, or is in a version that it does not accept. A dependency's extra counts only if a package asks for it |
    | `lacks` | the loader did not find this library. Optional plugins are left out |
    | `in` | the package whose code raised the error |
    | `last` | this package was installed well after the others |

wheel-clobbered:
  group: Python packages
  summary: two packages wrote the same files
  messages:
    - "CuPy may not function correctly because multiple CuPy packages are installed in your environment"
  text: |
    Wheels such as `nvidia-nccl-cu11` and `nvidia-nccl-cu12` write the same file, or recorded files are gone. Removing one
    deletes the file for both, so the fix also installs the other again. A library that is gone, and that no package is
    known to load, is a warning.

    The same holds for two distributions of one package, such as `cupy-cuda12x` and `cupy-cuda13x`. The one for the CUDA
    that is there stays. It is a warning when pip wrote a package over conda's copy, or over an earlier one whose record is
    still there; the fix keeps pip's version.

cpu-build:
  group: Python packages
  summary: a framework on a GPU host is a build for the CPU alone
  messages:
    - "AssertionError: Torch not compiled with CUDA enabled"
  text: |
    The host has a GPU, and the framework is a build for the CPU alone. It is a warning if the environment was named or
    holds NVIDIA's libraries, and otherwise only information, as is ONNX Runtime beside a framework for CUDA. A build
    counts as one for the CPU only where its own files
    say so: one that cannot be read is `not-inspected`, and one for another maker's GPUs gets no finding. The fix installs
    a build compatible with the driver, the GPUs and the Python, with conda if conda installed the present one.
    A named Ollama or llama.cpp that has no backend for CUDA or Vulkan gets it too.

bundled-libraries:
  group: Python packages
  summary: torch, nvcc and nvidia-smi show different versions, and that is no fault
  text: |
    Information only: an environment has its own CUDA or cuDNN, which is why torch, nvcc and nvidia-smi show different
    versions.

driver-not-working:
  group: the driver and the GPUs
  summary: a GPU is on the bus, and CUDA cannot use it
  messages:
    - "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver"
    - "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service"
    - "No devices were found"
    - "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error"
    - "CUDA unknown error - this may be due to an incorrectly set up environment"
    - "Found no NVIDIA driver on your system"
    - "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected"
  text: |
    A GPU is on the PCI bus and CUDA cannot use it. The cause is read from `/sys`, `/proc`, `/dev` and the driver's files,
    with no root. Causes that occur together are one finding with one fix, for apt, dnf, yum or zypper.

    | cause | fix |
    |---|---|
    | no driver; a branch that has dropped the GPU or predates it | [`driver.yml`](driver.md), unless it would refuse this host. The evidence names the driver that fits |
    | open modules before Turing, or proprietary ones from Blackwell on | the same |
    | no module for the running kernel | its headers and DKMS, or Ubuntu's prebuilt module. A failed build names its log |
    | the module is blacklisted | comment out the line |
    | Secure Boot, lockdown or `module.sig_enforce` | enrol DKMS's key, which takes a reboot and the console |
    | nouveau or nova has the GPU | blacklist it, rebuild the initramfs, and reboot |
    | the module is built and not loaded | `modprobe` |
    | no `/dev/nvidia-uvm`, and no setuid `nvidia-modprobe` | load `nvidia_uvm` and make the device |
    | the user may not open `/dev/nvidia*` | join their group, or open them |
    | no `libcuda.so.1` | the package that has it |
    | a GPU has fallen off the bus or does not start; nvidia-smi hangs | none; the kernel's log says more |
    | compute mode Prohibited; MIG with no instance | `nvidia-smi` |
    | a container was given GPUs and has lost them | restart it |

    An old card that is left out beside GPUs that work is a warning. A newer kernel that has no module yet is `info`.
    GPUs that are bound to `vfio-pci` or excluded from the driver are left alone, and so are vGPU hosts, WSL, and the GPUs
    that a container or a scheduler's job was not given. The kernel's log needs root and is not read, so Secure Boot is
    named whenever it could refuse the module: it is on, and DKMS's key is not seen to be enrolled.

driver-mismatch:
  group: the driver and the GPUs
  summary: the driver's libraries and its loaded kernel module differ
  messages:
    - "Failed to initialize NVML: Driver/library version mismatch"
    - "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"
  text: |
    An upgrade replaced the driver's libraries while the old kernel module is loaded. Reload it or reboot, when jobs allow.
    Or a `libcuda` that an earlier driver left comes before the driver's own.

driver-too-old:
  group: the driver and the GPUs
  summary: the driver cannot run this CUDA major
  messages:
    - "CUDA driver version is insufficient for CUDA runtime version"
    - "CUDA_ERROR_INSUFFICIENT_DRIVER"
    - "The NVIDIA driver on your system is too old"
  text: |
    The driver cannot run this CUDA major. The fix that needs no reboot, a build for an earlier CUDA, comes first.
    Where there is none, the fix is [`driver.yml`](driver.md).

gpu-unhealthy:
  group: the driver and the GPUs
  summary: a GPU is lost, needs a reset, or has bad memory
  messages:
    - "uncorrectable ECC error encountered"
    - "CUDA_ERROR_ECC_UNCORRECTABLE"
    - "GPU is lost"
    - "GPU requires reset"
  text: |
    `nvidia-smi -q` reports that a GPU is lost, has failed to remap a row of memory, or waits for a reset. Those are errors.
    Uncorrectable memory errors since the last reset are a warning, since the driver sets the bad memory aside. Errors
    from earlier in the GPU's life do not count. A lost GPU that keeps nvidia-smi from working on the host itself is
    [driver-not-working](#driver-not-working).

no-gpu-given:
  group: the driver and the GPUs
  summary: a container or a scheduler's job has no working GPU, on a machine that has one
  messages:
    - "No CUDA GPUs are available"
    - "Found no NVIDIA driver on your system"
  text: |
    A framework is built for CUDA and the machine has a GPU, but this container or job was not given one, or the node's
    driver does not work. It is an error for an environment that you named. It is a warning for any other, and where
    `CUDA_VISIBLE_DEVICES` hides the GPUs.

job-limits:
  group: the driver and the GPUs
  summary: shared memory, locked memory or the PCIe bridges do not suit NCCL
  messages:
    - "Error while creating shared memory segment"
    - "Call to ibv_reg_mr failed"
    - "Call to ibv_create_cq failed"
  text: |
    A framework loads NCCL, and one of these holds. Each is a warning, and becomes an error if the all-reduce of a run fails
    with its message. It is not raised if the job turns that transport off, as with `NCCL_P2P_DISABLE=1`.

    - There are several GPUs, and `/dev/shm` has less than 256 MiB.
    - There is InfiniBand or RoCE, and less than 1 GiB of memory may be locked. That is the limit of the session that
      looked, so run `gpufleet doctor` under the job's own launcher.
    - The GPUs have no NVLink, and a bridge above them redirects their traffic (ACS). Only root can see that. An all-reduce
      that passes clears this one.

ptx-too-new:
  group: the driver and the GPUs
  summary: code that will be compiled on the GPU is newer than the driver takes
  messages:
    - "the provided PTX was compiled with an unsupported toolchain"
    - "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
    - "NVVM writes an unsupported PTX version"
  text: |
    A driver runs machine code from any release of its CUDA major, but compiles PTX only up to its own release. It is an
    error if a framework has nothing else for this GPU, or if Numba's NVVM writes such PTX. It is a warning if only some of
    a package's kernels lack machine code, since a job may never launch those. It is not judged under cuda-compat.

gpu-unsupported:
  group: the driver and the GPUs
  summary: the build has no code for this GPU
  messages:
    - "no kernel image is available for execution on the device"
    - "CUDA_ERROR_NO_BINARY_FOR_GPU"
    - "CUDNN_STATUS_ARCH_MISMATCH"
    - "with CUDA capability sm_120 is not compatible with the current PyTorch installation"
  text: |
    The build has no code for this GPU, which is older or newer than all of its architectures, or its CUDA or cuDNN has
    dropped it, as cuDNN 9.11 and CUDA 13 did below compute capability 7.5. The architectures are read from the build's own
    files. A GPU that is newer than the build's CUDA and runs only by its PTX is a warning, and so is one that is newer than
    the cuDNN. The fix is a build that the driver, every GPU and the Python run; torch keeps its release where it can.
    An extension with no code for a GPU is a warning, unless another package brought it along. The fix compiles it again.

stub-driver:
  group: the driver and the GPUs
  summary: programs get the `libcuda` that is meant only for linking
  messages:
    - "CUDA driver is a stub library"
  text: |
    A `stubs` folder is on a run-time path, so programs get the `libcuda` that is meant only for linking.

compat-misused:
  group: the driver and the GPUs
  summary: cuda-compat's `libcuda` would load where it cannot work
  messages:
    - "Error 803: system has unsupported display driver / cuda driver combination"
    - "Error 804: forward compatibility was attempted on non supported HW"
  text: |
    cuda-compat's `libcuda` comes before the driver's, and is older than the driver, or the GPU is a GeForce or TITAN. The
    fix takes its folder out of `ld.so.conf` or off `LD_LIBRARY_PATH`. A newer one on a data-centre GPU is no fault.

fabric-not-ready:
  group: the driver and the GPUs
  summary: the GPUs are behind NVSwitches, and Fabric Manager is not ready
  messages:
    - "Error 802: system not yet initialized"
  text: |
    The GPUs are behind NVSwitches, and Fabric Manager is absent, stopped, not of the driver's exact version, or has not
    finished. The fix, [`driver.yml`](driver.md) where that can be used, installs the matching version and starts it.
    If another version is on disk while the fabric still works, that is a warning: it will not start again.

container-runtime-missing:
  group: the driver and the GPUs
  summary: a container engine cannot hand out GPUs
  messages:
    - "could not select device driver \"\" with capabilities: [[gpu]]"
    - "unresolvable CDI devices nvidia.com/gpu=all"
  text: |
    Docker, Podman, containerd or CRI-O is on a GPU host and cannot hand out GPUs: NVIDIA's container toolkit is absent,
    Docker has not been restarted since it came, Podman has no CDI specification, or the specification names an earlier
    driver's files. It is a warning, since jobs
    outside containers run. [`driver.yml`](driver.md) installs the toolkit and sets up the engines. By hand, its package
    needs one of NVIDIA's repositories. It is an error if Docker runs as root and the toolkit's `config.toml` has
    `no-cgroups = true`, which is meant for rootless engines.

security-update:
  group: the driver and the GPUs
  summary: the driver or the container toolkit has a known vulnerability
  text: |
    One of NVIDIA's security bulletins covers the driver or the container toolkit, and a fixed version exists. It names
    the worst CVE, and is a warning from a score of 7, and otherwise information. See [security](driver.md#security).

end-of-life:
  group: the driver and the GPUs
  summary: the driver's branch gets no more fixes
  text: |
    The driver's branch has ended, or was a short-lived one. NVIDIA's bulletins do not list such a branch, so the absence
    of `security-update` does not show that it is safe. It is a warning. The fix moves to a branch that is supported.

nvcc-mismatch:
  group: compiling
  summary: the nvcc that builds use is incompatible with torch or GCC
  messages:
    - "Installed CUDA version 11.7 does not match the version torch was compiled with 12.1"
    - "The detected CUDA version (10.1) mismatches the version that was used to compile PyTorch (11.7)"
    - "unsupported GNU version! gcc versions later than 12 are not supported!"
  text: |
    A build takes nvcc from `CUDA_HOME`, `CUDA_PATH`, `PATH` or `/usr/local/cuda`, in that order, and this one is of another
    CUDA major than torch. It is an error where something that compiles is installed. Elsewhere it is a warning only if a
    stray nvcc, such as the distribution's, hides a compatible one. A default GCC that is too new for nvcc is a warning.

header-mismatch:
  group: compiling
  summary: the headers that builds use are of another version than the library or nvcc
  messages:
    - "CUDA compiler and CUDA toolkit headers are incompatible"
  text: |
    The first `cudnn.h` in the compiler's order is of another version than the library that programs load. Or the CUDA
    headers that a build would get are of another major than its nvcc; from CUDA 13 on, another minor counts too.
    It is a warning if the nvcc on `PATH` is of another major than `/usr/local/cuda`, and no `CUDA_HOME` chooses one.

headers-missing:
  group: compiling
  summary: the toolkit lacks headers that extensions include
  messages:
    - "fatal error: cusparse.h: No such file or directory"
  text: |
    The toolkit has nvcc, but not the headers that extensions include. All that are missing are named at once;
    [deepspeed.yml](recipes.md#deepspeed) installs them.

jit-incomplete:
  group: compiling
  summary: XLA, Triton, CuPy, FlashInfer or DeepSpeed cannot compile at run time
  messages:
    - "libdevice not found at ./libdevice.10.bc"
    - "Couldn't find a suitable version of ptxas"
    - "fatal error: Python.h: No such file or directory"
    - "Failed to find C compiler. Please specify via CC environment variable"
    - "/usr/bin/ld: cannot find -lcuda"
    - "ptxas 12.3.103 has a bug that we think can affect XLA"
    - "cannot open source file \"vector_types.h\""
    - "Could not find nvcc and default cuda_home"
  text: |
    Compiling at run time will fail. It is reported only on hosts with a GPU.

    **XLA** needs `nvvm/libdevice/libdevice.10.bc` and `bin/ptxas` under one of these folders, or ptxas on `PATH`. It never
    reads `CUDA_HOME`. The fix points it at a toolkit that has both, or installs NVIDIA's wheel of them. It is an error for
    JAX, and for TensorFlow from 2.11, where Keras compiles unasked. A ptxas of an earlier CUDA major than the framework's
    is a warning, and an error from two majors back. ptxas 12.3.103 is an error, since XLA refuses it.

    | folder | searched by |
    |---|---|
    | `--xla_gpu_cuda_data_dir` in `XLA_FLAGS` | TensorFlow; JAX if it has neither `CUDA_ROOT` nor the wheel's folder |
    | `CUDA_ROOT` | JAX |
    | `/usr/local/cuda-X.Y`, of its own build | TensorFlow before 2.18 |
    | `/usr/local/cuda` | all |
    | `nvidia/cuda_nvcc` or `nvidia/cu13` in site-packages | JAX, and TensorFlow from 2.14 |
    | `/opt/cuda`, and the environment itself | TensorFlow from 2.19, and JAX from 0.6 |

    **Triton** brings both, but builds a module in C: it needs gcc, clang or `CC`, the `Python.h` of the Python that the
    environment was made from, and in older releases a `libcuda.so`. It is an error beside a package that cannot do without
    Triton, such as vLLM or SGLang, and otherwise a warning. Where torch alone brought it, the environment was not named and
    the host has no compiler at all, it is `info`.

    **DeepSpeed** needs `c++`, or the program in `CXX`, beside nvcc.

    **CuPy** needs the CUDA runtime's headers from CUDA 12.2 on, in the toolkit or in the runtime's wheel.

    **FlashInfer** needs nvcc, unless `flashinfer-jit-cache` is installed. It is an error beside vLLM, which uses it at start.

apt-source-conflict:
  group: the rest
  summary: one repository is listed under two keys, and apt fails
  messages:
    - "E: Conflicting values set for option Signed-By regarding source ..."
  text: |
    One repository is listed under different keys, and every apt command fails. The evidence has each file and line. An
    install from apt fixes this for NVIDIA's repository.

apt-drift:
  group: the rest
  summary: "`apt upgrade` would move a package to another CUDA"
  text: |
    `apt upgrade` would move a package such as `libcudnn8` from `+cuda11.2` to `+cuda12.2`. What we install is pinned.

dnf-drift:
  group: the rest
  summary: "`dnf upgrade` would move a package to another CUDA"
  text: |
    `dnf upgrade` would move a package such as `libcudnn8` from `.cuda11.2` to `.cuda12.2`, by the index that the host last
    fetched. What we install is locked.

stack-unfit:
  group: the rest
  summary: the host mounts a stack that its driver, GPUs or glibc cannot run
  text: |
    A [stack](clusters.md) is planned for the hosts that were known to mount it. Run `stacks.yml` with this host in the run:
    it chooses other builds where the stack's definition allows that, and else says what stands in the way.

check-failed:
  group: the rest
  summary: a check failed in an earlier run, and has not passed since
  text: |
    Only the report raises it, in the runs after the one in which the check failed. It is an error. Mend the cause, and
    run the check again. [When a finding ends](report.md#when-a-finding-ends) has the rules.

fleet-skew:
  group: the rest
  summary: hosts of one group load different versions
  text: |
    Hosts of one inventory group load different versions of NCCL, cuDNN or the driver. It is in the report's
    `fleet.findings`. `gpu_report_groups` names the groups that should match.
    It makes its hosts' status `warning`. A difference that one of the host's own findings explains is left out.

process-differs:
  group: the rest
  summary: a running process has another copy than a new one would load
  text: |
    Only `gpufleet doctor --pid` and `gpufleet.doctor()` raise it. A running process has mapped another copy of one of
    NVIDIA's libraries than a new process would load, in any order of imports. If the file was replaced since, by a fix or
    by pip, restart the process. Otherwise something in it loaded that copy first. It is an error if the process has a
    cuDNN older than the build of a framework that it has imported, or parts of two cuDNNs, and a warning otherwise.

change-unfinished:
  group: the rest
  summary: a change of ours is only half made
  text: |
    A run was killed while it changed an environment, the packages, the driver or a store, or it is still at work. In a
    store that is a warning, since jobs still get the earlier version whole. Elsewhere files of two versions may be mixed.

    For an environment, run `gpufleet fix` or `repair.yml`. Otherwise run the same playbook again, or `rollback.yml`.

not-inspected:
  group: the rest
  summary: something could not be judged
  text: |
    Something that was named or recognised could not be judged, so the host is not `ok`:

    - a named environment or program that is absent, unreadable, or not what it was named as;
    - an environment that was found and cannot be read, or whose Python is gone;
    - a framework's GPU build whose files do not tell its CUDA, its cuDNN or what it loads;
    - a mount that does not answer, and hides something that the audit looked for;
    - a search for environments that ran out of time;
    - a record of ours that is damaged.

    A home that the connecting user may not enter is only a note, and so is a folder below the search's depth.
