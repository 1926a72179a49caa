---
# What can be asked for, and where NVIDIA publishes it.
# Sources: NVIDIA's redistrib manifests, repositories and wheels, and the NEEDED entries of the libraries in them.
#
# product:     the folder of its manifests (default: cuda, whose releases are those of the toolkit)
# archive:     its keys in a manifest
# wheel:       its Python project, less any `-cu12`; releases.yml has the full names of the toolkit's
# wheel_since: the first CUDA major whose wheel is complete (default: 11)
# packages:    for each package manager, each way in which its packages have been named: those for the `runtime`, of
#              which the first has the main library, for the headers (`dev`), and for `static` libraries where those
#              are apart. {major} is the component's, {cuda} is CUDA's major, and {release} is its release, as in 11-7
# needs:       what it does not load without
# opens:       what it opens later, so that a job may still provide it
# brings:      what must be in the same tree with it, whatever the host has
# since:       the first CUDA release that has it
# aliases:     other names that people type
# part:        true for what only comes with something else
# extra:       for a part that a toolkit goes without if its source lacks it: what a user would miss
# elsewhere:   where to get it when no source has it

cudnn:
  product: cudnn
  archive: [cudnn]
  packages:
    apt:
      - {runtime: ["libcudnn{major}"], dev: ["libcudnn{major}-dev"]}
      - runtime: ["libcudnn{major}-cuda-{cuda}"]
        dev: ["libcudnn{major}-dev-cuda-{cuda}", "libcudnn{major}-headers-cuda-{cuda}"]
        static: ["libcudnn{major}-static-cuda-{cuda}"]
    dnf:
      - {runtime: ["libcudnn{major}"], dev: ["libcudnn{major}-devel"]}
      - runtime: ["libcudnn{major}-cuda-{cuda}"]
        dev: ["libcudnn{major}-devel-cuda-{cuda}", "libcudnn{major}-headers-cuda-{cuda}"]
        static: ["libcudnn{major}-static-cuda-{cuda}"]
  wheel: nvidia-cudnn
  opens: [cublas, nvrtc]

cublas:
  archive: [libcublas]
  packages:
    apt: [{runtime: ["libcublas-{release}"], dev: ["libcublas-dev-{release}"]}]
    dnf: [{runtime: ["libcublas-{release}"], dev: ["libcublas-devel-{release}"]}]
  wheel: nvidia-cublas

cusparse:
  archive: [libcusparse]
  packages:
    apt: [{runtime: ["libcusparse-{release}"], dev: ["libcusparse-dev-{release}"]}]
    dnf: [{runtime: ["libcusparse-{release}"], dev: ["libcusparse-devel-{release}"]}]
  wheel: nvidia-cusparse
  needs: [nvjitlink]

cusolver:
  archive: [libcusolver]
  packages:
    apt: [{runtime: ["libcusolver-{release}"], dev: ["libcusolver-dev-{release}"]}]
    dnf: [{runtime: ["libcusolver-{release}"], dev: ["libcusolver-devel-{release}"]}]
  wheel: nvidia-cusolver
  needs: [cublas, cusparse]

curand:
  archive: [libcurand]
  packages:
    apt: [{runtime: ["libcurand-{release}"], dev: ["libcurand-dev-{release}"]}]
    dnf: [{runtime: ["libcurand-{release}"], dev: ["libcurand-devel-{release}"]}]
  wheel: nvidia-curand

cufft:
  archive: [libcufft]
  packages:
    apt: [{runtime: ["libcufft-{release}"], dev: ["libcufft-dev-{release}"]}]
    dnf: [{runtime: ["libcufft-{release}"], dev: ["libcufft-devel-{release}"]}]
  wheel: nvidia-cufft

cupti:
  archive: [cuda_cupti]
  packages:
    apt: [{runtime: ["cuda-cupti-{release}"], dev: ["cuda-cupti-dev-{release}"]}]
    dnf: [{runtime: ["cuda-cupti-{release}"]}]
  wheel: nvidia-cuda-cupti

# Its tarball has the driver's stub, which the packages keep apart and the wheel lacks.
cudart:
  archive: [cuda_cudart]
  packages:
    apt: [{runtime: ["cuda-cudart-{release}"], dev: ["cuda-cudart-dev-{release}", "cuda-driver-dev-{release}"]}]
    dnf: [{runtime: ["cuda-cudart-{release}"], dev: ["cuda-cudart-devel-{release}", "cuda-driver-devel-{release}"]}]
  wheel: nvidia-cuda-runtime
  aliases: [runtime]

nvrtc:
  archive: [cuda_nvrtc]
  packages:
    apt: [{runtime: ["cuda-nvrtc-{release}"], dev: ["cuda-nvrtc-dev-{release}"]}]
    dnf: [{runtime: ["cuda-nvrtc-{release}"], dev: ["cuda-nvrtc-devel-{release}"]}]
  wheel: nvidia-cuda-nvrtc

nvjitlink:
  archive: [libnvjitlink]
  packages:
    apt: [{runtime: ["libnvjitlink-{release}"], dev: ["libnvjitlink-dev-{release}"]}]
    dnf: [{runtime: ["libnvjitlink-{release}"], dev: ["libnvjitlink-devel-{release}"]}]
  wheel: nvidia-nvjitlink
  since: "12.0"

nvcc:
  archive: [cuda_nvcc]
  packages:
    apt: [{runtime: ["cuda-nvcc-{release}"]}]
    dnf: [{runtime: ["cuda-nvcc-{release}"]}]
  wheel: nvidia-cuda-nvcc
  wheel_since: 13  # earlier wheels hold ptxas, but no nvcc
  brings: [cudart, cccl, crt, nvvm, culibos]

# What XLA compiles with. It is cut from nvcc's archive, which up to CUDA 12 also holds libdevice.
ptxas:
  archive: [cuda_nvcc]
  wheel: nvidia-cuda-nvcc
  brings: [libdevice]
  elsewhere: It is a part of nvcc

nccl:
  product: nccl
  archive: [libnccl, nccl]
  packages:
    apt: [{runtime: ["libnccl{major}"], dev: [libnccl-dev]}]
    dnf: [{runtime: [libnccl], dev: [libnccl-devel]}]
  wheel: nvidia-nccl
  elsewhere: NVIDIA's repositories have it as libnccl2 for apt and libnccl for dnf

tensorrt:
  product: tensorrt
  archive: [tensorrt]
  packages:
    apt:
      - runtime: ["libnvinfer{major}", "libnvinfer-plugin{major}", "libnvonnxparsers{major}"]
        dev: [libnvinfer-dev, libnvinfer-plugin-dev, libnvonnxparsers-dev]
    dnf:
      - runtime: ["libnvinfer{major}", "libnvinfer-plugin{major}", "libnvonnxparsers{major}"]
        dev: [libnvinfer-devel, libnvinfer-plugin-devel, libnvonnxparsers-devel]
  aliases: [nvinfer]
  elsewhere: >-
    NVIDIA publishes no checksums for its TensorRT tarballs; its signed repositories have it as libnvinfer10,
    and a manifest of your own in the mirror's tensorrt/redist/ also works

cutensor:
  product: cutensor
  archive: [libcutensor]
  wheel: cutensor
  needs: [cublas]

cusparselt:
  product: cusparselt
  archive: [libcusparse_lt]
  wheel: nvidia-cusparselt
  needs: [cusparse]
  opens: [nvrtc]

# A name for a set: a working compiler with its libraries.
toolkit:
  archive: []
  brings: [nvcc, cudart, cublas, cusparse, cusolver, curand, cufft, cupti, nvrtc, nvjitlink, nvtx, profiler_api,
           nvml_dev, cuobjdump, nvdisasm, cuxxfilt, nvprune]

cccl:
  part: true
  archive: [cuda_cccl, cccl]
  wheel: nvidia-cuda-cccl

crt:
  part: true
  archive: [cuda_crt]
  wheel: nvidia-cuda-crt
  since: "13.0"

nvvm:
  part: true
  archive: [libnvvm]
  wheel: nvidia-nvvm
  since: "13.0"

libdevice:
  part: true
  archive: [libnvvm]
  wheel: nvidia-nvvm
  since: "13.0"

culibos:
  part: true
  archive: [cuda_culibos]
  wheel: nvidia-cuda-culibos
  since: "13.0"

nvtx:
  part: true
  archive: [cuda_nvtx]
  packages:
    apt: [{runtime: ["cuda-nvtx-{release}"]}]
    dnf: [{runtime: ["cuda-nvtx-{release}"]}]
  wheel: nvidia-nvtx

profiler_api:
  part: true
  archive: [cuda_profiler_api]
  packages:
    apt: [{runtime: ["cuda-profiler-api-{release}"]}]
    dnf: [{runtime: ["cuda-profiler-api-{release}"]}]
  wheel: nvidia-cuda-profiler-api
  since: "11.8"

nvml_dev:
  part: true
  extra: nvml.h
  archive: [cuda_nvml_dev]
  packages:
    apt: [{runtime: ["cuda-nvml-dev-{release}"]}]
    dnf: [{runtime: ["cuda-nvml-devel-{release}"]}]
  wheel: nvidia-nvml-dev

cuobjdump:
  part: true
  extra: cuobjdump
  archive: [cuda_cuobjdump]
  packages:
    apt: [{runtime: ["cuda-cuobjdump-{release}"]}]
    dnf: [{runtime: ["cuda-cuobjdump-{release}"]}]
  wheel: nvidia-cuda-cuobjdump
  wheel_since: 13

nvdisasm:
  part: true
  extra: nvdisasm
  archive: [cuda_nvdisasm]
  packages:
    apt: [{runtime: ["cuda-nvdisasm-{release}"]}]
    dnf: [{runtime: ["cuda-nvdisasm-{release}"]}]
  wheel: nvidia-cuda-nvdisasm
  wheel_since: 13

cuxxfilt:
  part: true
  extra: cu++filt
  archive: [cuda_cuxxfilt]
  packages:
    apt: [{runtime: ["cuda-cuxxfilt-{release}"]}]
    dnf: [{runtime: ["cuda-cuxxfilt-{release}"]}]
  wheel: nvidia-cuda-cuxxfilt
  wheel_since: 13

nvprune:
  part: true
  extra: nvprune
  archive: [cuda_nvprune]
  packages:
    apt: [{runtime: ["cuda-nvprune-{release}"]}]
    dnf: [{runtime: ["cuda-nvprune-{release}"]}]
