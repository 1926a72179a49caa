---
# What can be asked for, and where NVIDIA publishes it.
# Sources: NVIDIA's redistrib manifests, apt repositories and wheels, and the NEEDED entries of the libraries in them.
#
# product:     the folder of its manifests (default: cuda, whose releases are those of the toolkit)
# archive:     its keys in a manifest
# wheel:       its Python project, less any `-cu12`; releases.yml has the full names of the toolkit's
# wheel_since: the first CUDA major whose wheel is complete (default: 11)
# apt:         each way in which its packages have been named: those for the `runtime`, of which the first has the
#              main library, for the headers (`dev`), and for `static` libraries where those are apart. {major} is the
#              component's, {cuda} is CUDA's major, and {release} is CUDA's release, as in 11-7
# needs:       what it does not load without
# opens:       what it opens later, so that a job may still provide it
# brings:      what must be in the same tree with it, whatever the host has
# since:       the first CUDA release that has it
# aliases:     other names that people type
# part:        true for what only comes with something else
# elsewhere:   where to get it when no source has it

cudnn:
  product: cudnn
  archive: [cudnn]
  apt:
    - {runtime: ["libcudnn{major}"], dev: ["libcudnn{major}-dev"]}
    - runtime: ["libcudnn{major}-cuda-{cuda}"]
      dev: ["libcudnn{major}-dev-cuda-{cuda}", "libcudnn{major}-headers-cuda-{cuda}"]
      static: ["libcudnn{major}-static-cuda-{cuda}"]
  wheel: nvidia-cudnn
  opens: [cublas, nvrtc]

cublas:
  archive: [libcublas]
  apt:
    - {runtime: ["libcublas-{release}"], dev: ["libcublas-dev-{release}"]}
  wheel: nvidia-cublas

cusparse:
  archive: [libcusparse]
  apt:
    - {runtime: ["libcusparse-{release}"], dev: ["libcusparse-dev-{release}"]}
  wheel: nvidia-cusparse
  needs: [nvjitlink]

cusolver:
  archive: [libcusolver]
  apt:
    - {runtime: ["libcusolver-{release}"], dev: ["libcusolver-dev-{release}"]}
  wheel: nvidia-cusolver
  needs: [cublas, cusparse]

curand:
  archive: [libcurand]
  apt:
    - {runtime: ["libcurand-{release}"], dev: ["libcurand-dev-{release}"]}
  wheel: nvidia-curand

cufft:
  archive: [libcufft]
  apt:
    - {runtime: ["libcufft-{release}"], dev: ["libcufft-dev-{release}"]}
  wheel: nvidia-cufft

cupti:
  archive: [cuda_cupti]
  apt:
    - {runtime: ["cuda-cupti-{release}"], dev: ["cuda-cupti-dev-{release}"]}
  wheel: nvidia-cuda-cupti

cudart:
  archive: [cuda_cudart]
  apt:
    - {runtime: ["cuda-cudart-{release}"], dev: ["cuda-cudart-dev-{release}"]}
  wheel: nvidia-cuda-runtime
  aliases: [runtime]

nvrtc:
  archive: [cuda_nvrtc]
  apt:
    - {runtime: ["cuda-nvrtc-{release}"], dev: ["cuda-nvrtc-dev-{release}"]}
  wheel: nvidia-cuda-nvrtc

nvjitlink:
  archive: [libnvjitlink]
  apt:
    - {runtime: ["libnvjitlink-{release}"], dev: ["libnvjitlink-dev-{release}"]}
  wheel: nvidia-nvjitlink
  since: "12.0"

nvcc:
  archive: [cuda_nvcc]
  apt:
    - {runtime: ["cuda-nvcc-{release}"]}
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
  apt:
    - {runtime: ["libnccl{major}"], dev: [libnccl-dev]}
  wheel: nvidia-nccl
  elsewhere: NVIDIA's apt repositories have it as libnccl2

tensorrt:
  product: tensorrt
  archive: [tensorrt]
  apt:
    - runtime: ["libnvinfer{major}", "libnvinfer-plugin{major}", "libnvonnxparsers{major}"]
      dev: [libnvinfer-dev, libnvinfer-plugin-dev, libnvonnxparsers-dev]
  aliases: [nvinfer]
  elsewhere: >-
    NVIDIA publishes no checksums for its TensorRT tarballs; its signed apt repositories have it as libnvinfer10,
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
  brings: [nvcc, cudart, cublas, cusparse, cusolver, curand, cufft, cupti, nvrtc, nvjitlink, nvtx, profiler_api]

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
  apt:
    - {runtime: ["cuda-nvtx-{release}"]}
  wheel: nvidia-nvtx

profiler_api:
  part: true
  archive: [cuda_profiler_api]
  apt:
    - {runtime: ["cuda-profiler-api-{release}"]}
  wheel: nvidia-cuda-profiler-api
  since: "11.8"
