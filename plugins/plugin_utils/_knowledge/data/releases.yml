---
# NVIDIA's releases. `make tables` writes all below this comment. A row's `source` is NVIDIA's `manifest`, its wheel
# cuda-toolkit, or `listed` for a manifest that is only named in NixOS/nixpkgs or google-ml-infra/rules_ml_toolchain.
# Its `date` is that of the release.
#
# labels: the manifests that are known to exist, by product. A mirror's own listing takes their place, and an exact
#         request is tried under its own number, so a release that is missing here can still be installed by name.
# cuda:   each component's version in each CUDA release: 11.7.1 has cuBLAS 11.10.3.66. By it, wheels and installed
#         copies are matched to a release with no manifest at hand.
# wheels: each component's Python project, by CUDA major.

labels:
  cudnn:
    "8.5.0": {source: manifest, date: "2024-03-15"}
    "8.6.0": {source: manifest, date: "2024-03-15"}
    "8.7.0": {source: manifest, date: "2024-03-15"}
    "8.8.0": {source: manifest, date: "2024-03-15"}
    "8.8.1": {source: manifest, date: "2024-03-15"}
    "8.9.0": {source: manifest, date: "2024-03-15"}
    "8.9.1": {source: manifest, date: "2024-03-15"}
    "8.9.2": {source: manifest, date: "2024-03-15"}
    "8.9.3": {source: manifest, date: "2024-03-15"}
    "8.9.4": {source: manifest, date: "2024-03-15"}
    "8.9.5": {source: manifest, date: "2024-03-15"}
    "8.9.6": {source: manifest, date: "2024-03-15"}
    "8.9.7": {source: manifest, date: "2024-03-15"}
    "9.0.0": {source: manifest, date: "2024-02-05"}
    "9.1.0": {source: manifest, date: "2024-04-12"}
    "9.1.1": {source: manifest, date: "2024-05-02"}
    "9.2.0": {source: manifest, date: "2024-06-06"}
    "9.2.1": {source: manifest, date: "2024-07-03"}
    "9.3.0": {source: manifest, date: "2024-08-01"}
    "9.4.0": {source: manifest, date: "2024-09-05"}
    "9.5.0": {source: manifest, date: "2024-10-07"}
    "9.5.1": {source: manifest, date: "2024-10-25"}
    "9.6.0": {source: manifest, date: "2024-12-02"}
    "9.7.0": {source: manifest, date: "2025-01-23"}
    "9.7.1": {source: manifest, date: "2025-02-06"}
    "9.8.0": {source: manifest, date: "2025-03-04"}
    "9.9.0": {source: manifest, date: "2025-05-02"}
    "9.10.0": {source: manifest, date: "2025-05-07"}
    "9.10.1": {source: manifest, date: "2025-05-16"}
    "9.10.2": {source: manifest, date: "2025-06-06"}
    "9.11.0": {source: manifest, date: "2025-07-15"}
    "9.11.1": {source: manifest, date: "2025-08-15"}
    "9.12.0": {source: manifest, date: "2025-08-07"}
    "9.13.0": {source: manifest, date: "2025-09-04"}
    "9.13.1": {source: manifest, date: "2025-09-26"}
    "9.14.0": {source: manifest, date: "2025-10-09"}
    "9.15.0": {source: listed, date: null}
    "9.15.1": {source: listed, date: null}
    "9.16.0": {source: listed, date: null}
    "9.17.0": {source: listed, date: null}
    "9.17.1": {source: listed, date: null}
    "9.18.0": {source: listed, date: null}
    "9.18.1": {source: listed, date: null}
    "9.19.0": {source: listed, date: null}
    "9.19.1": {source: listed, date: null}
    "9.20.0": {source: listed, date: null}
    "9.21.0": {source: listed, date: null}
    "9.21.1": {source: listed, date: null}
    "9.22.0": {source: listed, date: null}
    "9.27.0": {source: listed, date: null}
    "9.28.1": {source: manifest, date: "2026-11-06"}
  cutensor:
    "1.3.2": {source: manifest, date: "2021-09-22"}
    "1.3.3": {source: manifest, date: "2021-09-22"}
    "1.4.0": {source: manifest, date: "2021-11-19"}
    "1.5.0": {source: manifest, date: "2022-03-08"}
    "1.6.0": {source: manifest, date: "2022-06-24"}
    "1.6.1": {source: manifest, date: "2022-10-05"}
    "1.6.2": {source: manifest, date: "2022-12-12"}
    "1.7.0": {source: manifest, date: "2023-03-16"}
    "2.0.0": {source: manifest, date: "2023-11-20"}
    "2.0.1": {source: manifest, date: "2024-02-08"}
    "2.0.2": {source: manifest, date: "2024-06-24"}
    "2.0.2.1": {source: manifest, date: "2024-07-08"}
    "2.1.0": {source: manifest, date: "2025-01-27"}
    "2.2.0": {source: manifest, date: "2025-03-13"}
    "2.3.0": {source: manifest, date: "2025-08-11"}
    "2.3.1": {source: manifest, date: "2025-09-04"}
  cusparselt:
    "0.3.0": {source: manifest, date: "2022-05-17"}
    "0.4.0": {source: manifest, date: "2023-04-28"}
    "0.5.0": {source: manifest, date: "2023-10-02"}
    "0.5.1": {source: manifest, date: "2023-12-12"}
    "0.5.2": {source: manifest, date: "2023-12-14"}
    "0.6.0": {source: manifest, date: "2024-03-11"}
    "0.6.1": {source: manifest, date: "2024-05-02"}
    "0.6.2": {source: manifest, date: "2024-07-18"}
    "0.6.3": {source: manifest, date: "2024-10-15"}
    "0.7.0": {source: manifest, date: "2025-01-27"}
    "0.7.1": {source: manifest, date: "2025-02-25"}
    "0.8.0": {source: manifest, date: "2025-08-13"}
    "0.8.1": {source: manifest, date: "2025-09-04"}
  nccl:
    "2.32.6-cuda12.9": {source: manifest, date: "2026-11-10"}
    "2.32.6-cuda13.5": {source: manifest, date: "2026-11-10"}

cuda:
  "11.4.2":
    source: manifest
    date: "2021-09-07"
    components: >-
      cublas=11.6.1.51 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
      cudart=11.4.108 nvrtc=11.4.120 nvcc=11.4.120 ptxas=11.4.120 cccl=11.4.122 nvtx=11.4.120 nvml_dev=11.4.120
      cuobjdump=11.4.120 nvdisasm=11.4.120 cuxxfilt=11.4.120 nvprune=11.4.120
  "11.4.3":
    source: manifest
    date: "2021-11-03"
    components: >-
      cublas=11.6.5.2 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
      cudart=11.4.148 nvrtc=11.4.152 nvcc=11.4.152 ptxas=11.4.152 cccl=11.4.122 nvtx=11.4.120 nvml_dev=11.4.120
      cuobjdump=11.4.120 nvdisasm=11.4.152 cuxxfilt=11.4.120 nvprune=11.4.120
  "11.4.4":
    source: manifest
    date: "2022-02-01"
    components: >-
      cublas=11.6.5.2 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
      cudart=11.4.148 nvrtc=11.4.152 nvcc=11.4.152 ptxas=11.4.152 cccl=11.4.122 nvtx=11.4.120 nvml_dev=11.4.120
      cuobjdump=11.4.120 nvdisasm=11.4.152 cuxxfilt=11.4.120 nvprune=11.4.120
  "11.5.0":
    source: manifest
    date: "2021-10-20"
    components: >-
      cublas=11.7.3.1 cusparse=11.7.0.31 cusolver=11.2.1.48 curand=10.2.6.48 cufft=10.6.0.54 cupti=11.5.57
      cudart=11.5.50 nvrtc=11.5.50 nvcc=11.5.50 ptxas=11.5.50 cccl=11.5.62 nvtx=11.5.50 nvml_dev=11.5.50
      cuobjdump=11.5.50 nvdisasm=11.5.50 cuxxfilt=11.5.50 nvprune=11.5.50
  "11.5.1":
    source: manifest
    date: "2021-11-23"
    components: >-
      cublas=11.7.4.6 cusparse=11.7.0.107 cusolver=11.3.2.107 curand=10.2.7.107 cufft=10.6.0.107 cupti=11.5.114
      cudart=11.5.117 nvrtc=11.5.119 nvcc=11.5.119 ptxas=11.5.119 cccl=11.5.62 nvtx=11.5.114 nvml_dev=11.5.50
      cuobjdump=11.5.119 nvdisasm=11.5.119 cuxxfilt=11.5.119 nvprune=11.5.119
  "11.5.2":
    source: manifest
    date: "2022-02-02"
    components: >-
      cublas=11.7.4.6 cusparse=11.7.0.107 cusolver=11.3.2.107 curand=10.2.7.107 cufft=10.6.0.107 cupti=11.5.114
      cudart=11.5.117 nvrtc=11.5.119 nvcc=11.5.119 ptxas=11.5.119 cccl=11.5.62 nvtx=11.5.114 nvml_dev=11.5.50
      cuobjdump=11.5.119 nvdisasm=11.5.119 cuxxfilt=11.5.119 nvprune=11.5.119
  "11.6.0":
    source: manifest
    date: "2022-01-12"
    components: >-
      cublas=11.8.1.74 cusparse=11.7.1.55 cusolver=11.3.2.55 curand=10.2.9.55 cufft=10.7.0.55 cupti=11.6.55
      cudart=11.6.55 nvrtc=11.6.55 nvcc=11.6.55 ptxas=11.6.55 cccl=11.6.55 nvtx=11.6.55 nvml_dev=11.6.55
      cuobjdump=11.6.55 nvdisasm=11.6.55 cuxxfilt=11.6.55 nvprune=11.6.55
  "11.6.1":
    source: manifest
    date: "2022-02-22"
    components: >-
      cublas=11.8.1.74 cusparse=11.7.2.112 cusolver=11.3.3.112 curand=10.2.9.55 cufft=10.7.1.112 cupti=11.6.112
      cudart=11.6.55 nvrtc=11.6.112 nvcc=11.6.112 ptxas=11.6.112 cccl=11.6.55 nvtx=11.6.112 nvml_dev=11.6.55
      cuobjdump=11.6.112 nvdisasm=11.6.104 cuxxfilt=11.6.112 nvprune=11.6.112
  "11.6.2":
    source: manifest
    date: "2022-03-24"
    components: >-
      cublas=11.9.2.110 cusparse=11.7.2.124 cusolver=11.3.4.124 curand=10.2.9.124 cufft=10.7.2.124 cupti=11.6.124
      cudart=11.6.55 nvrtc=11.6.124 nvcc=11.6.124 ptxas=11.6.124 cccl=11.6.55 nvtx=11.6.124 nvml_dev=11.6.55
      cuobjdump=11.6.124 nvdisasm=11.6.124 cuxxfilt=11.6.124 nvprune=11.6.124
  "11.7.0":
    source: manifest
    date: "2022-05-11"
    components: >-
      cublas=11.10.1.25 cusparse=11.7.3.50 cusolver=11.3.5.50 curand=10.2.10.50 cufft=10.7.2.50 cupti=11.7.50
      cudart=11.7.60 nvrtc=11.7.50 nvcc=11.7.64 ptxas=11.7.64 cccl=11.7.58 nvtx=11.7.50 nvml_dev=11.7.50
      cuobjdump=11.7.50 nvdisasm=11.7.50 cuxxfilt=11.7.50 nvprune=11.7.50
  "11.7.1":
    source: manifest
    date: "2022-08-03"
    components: >-
      cublas=11.10.3.66 cusparse=11.7.4.91 cusolver=11.4.0.1 curand=10.2.10.91 cufft=10.7.2.91 cupti=11.7.101
      cudart=11.7.99 nvrtc=11.7.99 nvcc=11.7.99 ptxas=11.7.99 cccl=11.7.91 nvtx=11.7.91 nvml_dev=11.7.91
      cuobjdump=11.7.91 nvdisasm=11.7.91 cuxxfilt=11.7.91 nvprune=11.7.91
  "11.8.0":
    source: manifest
    date: "2022-10-03"
    components: >-
      cublas=11.11.3.6 cusparse=11.7.5.86 cusolver=11.4.1.48 curand=10.3.0.86 cufft=10.9.0.58 cupti=11.8.87
      cudart=11.8.89 nvrtc=11.8.89 nvcc=11.8.89 ptxas=11.8.89 cccl=11.8.89 nvtx=11.8.86 profiler_api=11.8.86
      nvml_dev=11.8.86 cuobjdump=11.8.86 nvdisasm=11.8.86 cuxxfilt=11.8.86 nvprune=11.8.86
  "12.0.0":
    source: manifest
    date: "2022-12-08"
    components: >-
      cublas=12.0.1.189 cusparse=12.0.0.76 cusolver=11.4.2.57 curand=10.3.1.50 cufft=11.0.0.21 cupti=12.0.90
      cudart=12.0.107 nvrtc=12.0.76 nvjitlink=12.0.76 nvcc=12.0.76 ptxas=12.0.76 cccl=12.0.90 nvtx=12.0.76
      profiler_api=12.0.76 nvml_dev=12.0.76 cuobjdump=12.0.76 nvdisasm=12.0.76 cuxxfilt=12.0.76 nvprune=12.0.76
  "12.0.1":
    source: manifest
    date: "2023-01-31"
    components: >-
      cublas=12.0.2.224 cusparse=12.0.1.140 cusolver=11.4.3.1 curand=10.3.1.124 cufft=11.0.1.95 cupti=12.0.146
      cudart=12.0.146 nvrtc=12.0.140 nvjitlink=12.0.140 nvcc=12.0.140 ptxas=12.0.140 cccl=12.0.140 nvtx=12.0.140
      profiler_api=12.0.140 nvml_dev=12.0.140 cuobjdump=12.0.140 nvdisasm=12.0.140 cuxxfilt=12.0.140 nvprune=12.0.140
  "12.1.0":
    source: manifest
    date: "2023-02-28"
    components: >-
      cublas=12.1.0.26 cusparse=12.0.2.55 cusolver=11.4.4.55 curand=10.3.2.56 cufft=11.0.2.4 cupti=12.1.62
      cudart=12.1.55 nvrtc=12.1.55 nvjitlink=12.1.55 nvcc=12.1.66 ptxas=12.1.66 cccl=12.1.55 nvtx=12.1.66
      profiler_api=12.1.55 nvml_dev=12.1.55 cuobjdump=12.1.55 nvdisasm=12.1.55 cuxxfilt=12.1.55 nvprune=12.1.55
  "12.1.1":
    source: manifest
    date: "2023-04-19"
    components: >-
      cublas=12.1.3.1 cusparse=12.1.0.106 cusolver=11.4.5.107 curand=10.3.2.106 cufft=11.0.2.54 cupti=12.1.105
      cudart=12.1.105 nvrtc=12.1.105 nvjitlink=12.1.105 nvcc=12.1.105 ptxas=12.1.105 cccl=12.1.109 nvtx=12.1.105
      profiler_api=12.1.105 nvml_dev=12.1.105 cuobjdump=12.1.111 nvdisasm=12.1.105 cuxxfilt=12.1.105 nvprune=12.1.105
  "12.2.0":
    source: manifest
    date: "2023-06-28"
    components: >-
      cublas=12.2.1.16 cusparse=12.1.1.53 cusolver=11.5.0.53 curand=10.3.3.53 cufft=11.0.8.15 cupti=12.2.60
      cudart=12.2.53 nvrtc=12.2.91 nvjitlink=12.2.91 nvcc=12.2.91 ptxas=12.2.91 cccl=12.2.53 nvtx=12.2.53
      profiler_api=12.2.53 nvml_dev=12.2.81 cuobjdump=12.2.53 nvdisasm=12.2.53 cuxxfilt=12.2.53 nvprune=12.2.53
  "12.2.1":
    source: manifest
    date: "2023-07-31"
    components: >-
      cublas=12.2.4.5 cusparse=12.1.2.129 cusolver=11.5.1.129 curand=10.3.3.129 cufft=11.0.8.91 cupti=12.2.131
      cudart=12.2.128 nvrtc=12.2.128 nvjitlink=12.2.128 nvcc=12.2.128 ptxas=12.2.128 cccl=12.2.128 nvtx=12.2.128
      profiler_api=12.2.128 nvml_dev=12.2.128 cuobjdump=12.2.128 nvdisasm=12.2.128 cuxxfilt=12.2.128 nvprune=12.2.128
  "12.2.2":
    source: manifest
    date: "2023-08-29"
    components: >-
      cublas=12.2.5.6 cusparse=12.1.2.141 cusolver=11.5.2.141 curand=10.3.3.141 cufft=11.0.8.103 cupti=12.2.142
      cudart=12.2.140 nvrtc=12.2.140 nvjitlink=12.2.140 nvcc=12.2.140 ptxas=12.2.140 cccl=12.2.140 nvtx=12.2.140
      profiler_api=12.2.140 nvml_dev=12.2.140 cuobjdump=12.2.140 nvdisasm=12.2.140 cuxxfilt=12.2.140 nvprune=12.2.140
  "12.3.0":
    source: manifest
    date: "2023-10-19"
    components: >-
      cublas=12.3.2.9 cusparse=12.1.3.153 cusolver=11.5.3.52 curand=10.3.4.52 cufft=11.0.11.19 cupti=12.3.52
      cudart=12.3.52 nvrtc=12.3.52 nvjitlink=12.3.52 nvcc=12.3.52 ptxas=12.3.52 cccl=12.3.52 nvtx=12.3.52
      profiler_api=12.3.52 nvml_dev=12.3.52 cuobjdump=12.3.52 nvdisasm=12.3.52 cuxxfilt=12.3.52 nvprune=12.3.52
  "12.3.1":
    source: manifest
    date: "2023-11-15"
    components: >-
      cublas=12.3.4.1 cusparse=12.2.0.103 cusolver=11.5.4.101 curand=10.3.4.101 cufft=11.0.12.1 cupti=12.3.101
      cudart=12.3.101 nvrtc=12.3.103 nvjitlink=12.3.101 nvcc=12.3.103 ptxas=12.3.103 cccl=12.3.101 nvtx=12.3.101
      profiler_api=12.3.101 nvml_dev=12.3.101 cuobjdump=12.3.101 nvdisasm=12.3.101 cuxxfilt=12.3.101 nvprune=12.3.101
  "12.3.2":
    source: manifest
    date: "2024-01-02"
    components: >-
      cublas=12.3.4.1 cusparse=12.2.0.103 cusolver=11.5.4.101 curand=10.3.4.107 cufft=11.0.12.1 cupti=12.3.101
      cudart=12.3.101 nvrtc=12.3.107 nvjitlink=12.3.101 nvcc=12.3.107 ptxas=12.3.107 cccl=12.3.101 nvtx=12.3.101
      profiler_api=12.3.101 nvml_dev=12.3.101 cuobjdump=12.3.101 nvdisasm=12.3.101 cuxxfilt=12.3.101 nvprune=12.3.101
  "12.4.0":
    source: manifest
    date: "2024-03-05"
    components: >-
      cublas=12.4.2.65 cusparse=12.3.0.142 cusolver=11.6.0.99 curand=10.3.5.119 cufft=11.2.0.44 cupti=12.4.99
      cudart=12.4.99 nvrtc=12.4.99 nvjitlink=12.4.99 nvcc=12.4.99 ptxas=12.4.99 cccl=12.4.99 nvtx=12.4.99
      profiler_api=12.4.99 nvml_dev=12.4.99 cuobjdump=12.4.99 nvdisasm=12.4.99 cuxxfilt=12.4.99 nvprune=12.4.99
  "12.4.1":
    source: manifest
    date: "2024-04-03"
    components: >-
      cublas=12.4.5.8 cusparse=12.3.1.170 cusolver=11.6.1.9 curand=10.3.5.147 cufft=11.2.1.3 cupti=12.4.127
      cudart=12.4.127 nvrtc=12.4.127 nvjitlink=12.4.127 nvcc=12.4.131 ptxas=12.4.131 cccl=12.4.127 nvtx=12.4.127
      profiler_api=12.4.127 nvml_dev=12.4.127 cuobjdump=12.4.127 nvdisasm=12.4.127 cuxxfilt=12.4.127 nvprune=12.4.127
  "12.5.0":
    source: manifest
    date: "2024-05-21"
    components: >-
      cublas=12.5.2.13 cusparse=12.4.1.24 cusolver=11.6.2.40 curand=10.3.6.39 cufft=11.2.3.18 cupti=12.5.39
      cudart=12.5.39 nvrtc=12.5.40 nvjitlink=12.5.40 nvcc=12.5.40 ptxas=12.5.40 cccl=12.5.39 nvtx=12.5.39
      profiler_api=12.5.39 nvml_dev=12.5.39 cuobjdump=12.5.39 nvdisasm=12.5.39 cuxxfilt=12.5.39 nvprune=12.5.39
  "12.5.1":
    source: manifest
    date: "2024-07-01"
    components: >-
      cublas=12.5.3.2 cusparse=12.5.1.3 cusolver=11.6.3.83 curand=10.3.6.82 cufft=11.2.3.61 cupti=12.5.82 cudart=12.5.82
      nvrtc=12.5.82 nvjitlink=12.5.82 nvcc=12.5.82 ptxas=12.5.82 cccl=12.5.39 nvtx=12.5.82 profiler_api=12.5.39
      nvml_dev=12.5.82 cuobjdump=12.5.39 nvdisasm=12.5.39 cuxxfilt=12.5.82 nvprune=12.5.82
  "12.6.0":
    source: manifest
    date: "2024-08-01"
    components: >-
      cublas=12.6.0.22 cusparse=12.5.2.23 cusolver=11.6.4.38 curand=10.3.7.37 cufft=11.2.6.28 cupti=12.6.37
      cudart=12.6.37 nvrtc=12.6.20 nvjitlink=12.6.20 nvcc=12.6.20 ptxas=12.6.20 cccl=12.6.37 nvtx=12.6.37
      profiler_api=12.6.37 nvml_dev=12.6.37 cuobjdump=12.6.20 nvdisasm=12.6.20 cuxxfilt=12.6.20 nvprune=12.6.20
  "12.6.1":
    source: manifest
    date: "2024-08-29"
    components: >-
      cublas=12.6.1.4 cusparse=12.5.3.3 cusolver=11.6.4.69 curand=10.3.7.68 cufft=11.2.6.59 cupti=12.6.68 cudart=12.6.68
      nvrtc=12.6.68 nvjitlink=12.6.68 nvcc=12.6.68 ptxas=12.6.68 cccl=12.6.37 nvtx=12.6.68 profiler_api=12.6.68
      nvml_dev=12.6.68 cuobjdump=12.6.68 nvdisasm=12.6.68 cuxxfilt=12.6.68 nvprune=12.6.68
  "12.6.2":
    source: manifest
    date: "2024-10-01"
    components: >-
      cublas=12.6.3.3 cusparse=12.5.4.2 cusolver=11.7.1.2 curand=10.3.7.77 cufft=11.3.0.4 cupti=12.6.80 cudart=12.6.77
      nvrtc=12.6.77 nvjitlink=12.6.77 nvcc=12.6.77 ptxas=12.6.77 cccl=12.6.77 nvtx=12.6.77 profiler_api=12.6.77
      nvml_dev=12.6.77 cuobjdump=12.6.77 nvdisasm=12.6.77 cuxxfilt=12.6.77 nvprune=12.6.77
  "12.6.3":
    source: manifest
    date: "2024-11-20"
    components: >-
      cublas=12.6.4.1 cusparse=12.5.4.2 cusolver=11.7.1.2 curand=10.3.7.77 cufft=11.3.0.4 cupti=12.6.80 cudart=12.6.77
      nvrtc=12.6.85 nvjitlink=12.6.85 nvcc=12.6.85 ptxas=12.6.85 cccl=12.6.77 nvtx=12.6.77 profiler_api=12.6.77
      nvml_dev=12.6.77 cuobjdump=12.6.77 nvdisasm=12.6.77 cuxxfilt=12.6.77 nvprune=12.6.77
  "12.8.0":
    source: manifest
    date: "2025-01-23"
    components: >-
      cublas=12.8.3.14 cusparse=12.5.7.53 cusolver=11.7.2.55 curand=10.3.9.55 cufft=11.3.3.41 cupti=12.8.57
      cudart=12.8.57 nvrtc=12.8.61 nvjitlink=12.8.61 nvcc=12.8.61 ptxas=12.8.61 cccl=12.8.55 nvtx=12.8.55
      profiler_api=12.8.55 nvml_dev=12.8.55 cuobjdump=12.8.55 nvdisasm=12.8.55 cuxxfilt=12.8.55 nvprune=12.8.55
  "12.8.1":
    source: manifest
    date: "2025-03-06"
    components: >-
      cublas=12.8.4.1 cusparse=12.5.8.93 cusolver=11.7.3.90 curand=10.3.9.90 cufft=11.3.3.83 cupti=12.8.90
      cudart=12.8.90 nvrtc=12.8.93 nvjitlink=12.8.93 nvcc=12.8.93 ptxas=12.8.93 cccl=12.8.90 nvtx=12.8.90
      profiler_api=12.8.90 nvml_dev=12.8.90 cuobjdump=12.8.90 nvdisasm=12.8.90 cuxxfilt=12.8.90 nvprune=12.8.90
  "12.8.2":
    source: cuda-toolkit 12.8.2.0
    date: "2026-04-14"
    components: >-
      cublas=12.8.5.5 cusparse=12.5.8.93 cusolver=11.7.3.90 curand=10.3.9.90 cufft=11.3.3.83 cupti=12.8.90
      cudart=12.8.90 nvrtc=12.8.93 nvjitlink=12.8.93 nvcc=12.8.93 ptxas=12.8.93 cccl=12.8.90 nvtx=12.8.90
      profiler_api=12.8.90 nvml_dev=12.8.90 cuxxfilt=12.8.90
  "12.9.0":
    source: manifest
    date: "2025-05-01"
    components: >-
      cublas=12.9.0.13 cusparse=12.5.9.5 cusolver=11.7.4.40 curand=10.3.10.19 cufft=11.4.0.6 cupti=12.9.19
      cudart=12.9.37 nvrtc=12.9.41 nvjitlink=12.9.41 nvcc=12.9.41 ptxas=12.9.41 cccl=12.9.27 nvtx=12.9.19
      profiler_api=12.9.19 nvml_dev=12.9.40 cuobjdump=12.9.26 nvdisasm=12.9.19 cuxxfilt=12.9.19 nvprune=12.9.19
  "12.9.1":
    source: manifest
    date: "2025-06-05"
    components: >-
      cublas=12.9.1.4 cusparse=12.5.10.65 cusolver=11.7.5.82 curand=10.3.10.19 cufft=11.4.1.4 cupti=12.9.79
      cudart=12.9.79 nvrtc=12.9.86 nvjitlink=12.9.86 nvcc=12.9.86 ptxas=12.9.86 cccl=12.9.27 nvtx=12.9.79
      profiler_api=12.9.79 nvml_dev=12.9.79 cuobjdump=12.9.82 nvdisasm=12.9.88 cuxxfilt=12.9.82 nvprune=12.9.82
  "12.9.2":
    source: cuda-toolkit 12.9.2.0
    date: "2026-04-14"
    components: >-
      cublas=12.9.2.10 cusparse=12.5.10.65 cusolver=11.7.5.82 curand=10.3.10.19 cufft=11.4.1.4 cupti=12.9.79
      cudart=12.9.79 nvrtc=12.9.86 nvjitlink=12.9.86 nvcc=12.9.86 ptxas=12.9.86 cccl=12.9.27 nvtx=12.9.79
      profiler_api=12.9.79 nvml_dev=12.9.79 cuxxfilt=12.9.82
  "13.0.0":
    source: manifest
    date: "2025-08-04"
    components: >-
      cublas=13.0.0.19 cusparse=12.6.2.49 cusolver=12.0.3.29 curand=10.4.0.35 cufft=12.0.0.15 cupti=13.0.48
      cudart=13.0.48 nvrtc=13.0.48 nvjitlink=13.0.39 nvcc=13.0.48 ptxas=13.0.48 cccl=13.0.50 crt=13.0.48 nvvm=13.0.48
      libdevice=13.0.48 culibos=13.0.39 nvtx=13.0.39 profiler_api=13.0.39 nvml_dev=13.0.39 cuobjdump=13.0.39
      nvdisasm=13.0.39 cuxxfilt=13.0.39 nvprune=13.0.39
  "13.0.1":
    source: manifest
    date: "2025-09-04"
    components: >-
      cublas=13.0.2.14 cusparse=12.6.3.3 cusolver=12.0.4.66 curand=10.4.0.35 cufft=12.0.0.61 cupti=13.0.85
      cudart=13.0.88 nvrtc=13.0.88 nvjitlink=13.0.88 nvcc=13.0.88 ptxas=13.0.88 cccl=13.0.85 crt=13.0.88 nvvm=13.0.88
      libdevice=13.0.88 culibos=13.0.85 nvtx=13.0.85 profiler_api=13.0.85 nvml_dev=13.0.87 cuobjdump=13.0.85
      nvdisasm=13.0.85 cuxxfilt=13.0.85 nvprune=13.0.85
  "13.0.2":
    source: manifest
    date: "2025-10-09"
    components: >-
      cublas=13.1.0.3 cusparse=12.6.3.3 cusolver=12.0.4.66 curand=10.4.0.35 cufft=12.0.0.61 cupti=13.0.85 cudart=13.0.96
      nvrtc=13.0.88 nvjitlink=13.0.88 nvcc=13.0.88 ptxas=13.0.88 cccl=13.0.85 crt=13.0.88 nvvm=13.0.88 libdevice=13.0.88
      culibos=13.0.85 nvtx=13.0.85 profiler_api=13.0.85 nvml_dev=13.0.87 cuobjdump=13.0.85 nvdisasm=13.0.85
      cuxxfilt=13.0.85 nvprune=13.0.85
  "13.0.3":
    source: cuda-toolkit 13.0.3.0
    date: "2026-04-14"
    components: >-
      cublas=13.1.1.3 cusparse=12.6.3.3 cusolver=12.0.4.66 curand=10.4.0.35 cufft=12.0.0.61 cupti=13.0.85 cudart=13.0.96
      nvrtc=13.0.88 nvjitlink=13.0.88 nvcc=13.0.88 ptxas=13.0.88 cccl=13.0.85 crt=13.0.88 nvvm=13.0.88 libdevice=13.0.88
      culibos=13.0.85 nvtx=13.0.85 profiler_api=13.0.85 nvml_dev=13.0.87 cuxxfilt=13.0.85
  "13.1.0":
    source: cuda-toolkit 13.1.0
    date: "2025-12-19"
    components: >-
      cublas=13.2.0.9 cusparse=12.7.2.19 cusolver=12.0.7.41 curand=10.4.1.34 cufft=12.1.0.31 cupti=13.1.75
      cudart=13.1.80 nvrtc=13.1.80 nvjitlink=13.1.80 nvcc=13.1.80 ptxas=13.1.80 cccl=13.1.78 crt=13.1.80 nvvm=13.1.80
      libdevice=13.1.80 culibos=13.1.68 nvtx=13.1.68 profiler_api=13.1.80 nvml_dev=13.1.68 cuxxfilt=13.1.80
  "13.1.1":
    source: cuda-toolkit 13.1.1
    date: "2026-01-14"
    components: >-
      cublas=13.2.1.1 cusparse=12.7.3.1 cusolver=12.0.9.81 curand=10.4.1.81 cufft=12.1.0.78 cupti=13.1.115
      cudart=13.1.80 nvrtc=13.1.115 nvjitlink=13.1.115 nvcc=13.1.115 ptxas=13.1.115 cccl=13.1.115 crt=13.1.115
      nvvm=13.1.115 libdevice=13.1.115 culibos=13.1.115 nvtx=13.1.115 profiler_api=13.1.115 nvml_dev=13.1.115
      cuxxfilt=13.1.115
  "13.1.2":
    source: cuda-toolkit 13.1.2.0
    date: "2026-04-14"
    components: >-
      cublas=13.2.2.2 cusparse=12.7.3.1 cusolver=12.0.9.81 curand=10.4.1.81 cufft=12.1.0.78 cupti=13.1.115
      cudart=13.1.80 nvrtc=13.1.115 nvjitlink=13.1.115 nvcc=13.1.115 ptxas=13.1.115 cccl=13.1.115 crt=13.1.115
      nvvm=13.1.115 libdevice=13.1.115 culibos=13.1.115 nvtx=13.1.115 profiler_api=13.1.115 nvml_dev=13.1.115
      cuxxfilt=13.1.115
  "13.2.0":
    source: cuda-toolkit 13.2.0
    date: "2026-03-10"
    components: >-
      cublas=13.3.0.5 cusparse=12.7.9.17 cusolver=12.1.0.51 curand=10.4.2.51 cufft=12.2.0.37 cupti=13.2.23
      cudart=13.2.51 nvrtc=13.2.51 nvjitlink=13.2.51 nvcc=13.2.51 ptxas=13.2.51 cccl=13.2.27 crt=13.2.51 nvvm=13.2.51
      libdevice=13.2.51 culibos=13.2.51 nvtx=13.2.20 profiler_api=13.2.20 nvml_dev=13.2.51 cuobjdump=13.2.51
      nvdisasm=13.2.51 cuxxfilt=13.2.51
  "13.2.1":
    source: cuda-toolkit 13.2.1
    date: "2026-04-14"
    components: >-
      cublas=13.4.0.1 cusparse=12.7.10.1 cusolver=12.2.0.1 curand=10.4.2.55 cufft=12.2.0.46 cupti=13.2.75 cudart=13.2.75
      nvrtc=13.2.78 nvjitlink=13.2.78 nvcc=13.2.78 ptxas=13.2.78 cccl=13.2.75 crt=13.2.78 nvvm=13.2.78 libdevice=13.2.78
      culibos=13.2.75 nvtx=13.2.75 profiler_api=13.2.75 nvml_dev=13.2.82 cuobjdump=13.2.78 nvdisasm=13.2.78
      cuxxfilt=13.2.78
  "13.2.2":
    source: cuda-toolkit 13.2.2
    date: "2026-07-16"
    components: >-
      cublas=13.4.1.3 cusparse=12.7.10.12 cusolver=12.2.0.11 curand=10.4.2.66 cufft=12.2.0.57 cupti=13.2.86
      cudart=13.2.86 nvrtc=13.2.86 nvjitlink=13.2.86 nvcc=13.2.86 ptxas=13.2.86 cccl=13.2.86 crt=13.2.86 nvvm=13.2.86
      libdevice=13.2.86 culibos=13.2.86 nvtx=13.2.86 profiler_api=13.2.86 nvml_dev=13.2.86 cuobjdump=13.2.86
      nvdisasm=13.2.86 cuxxfilt=13.2.86
  "13.3.0":
    source: cuda-toolkit 13.3.0
    date: "2026-05-27"
    components: >-
      cublas=13.5.1.27 cusparse=12.8.1.7 cusolver=12.2.2.18 curand=10.4.3.29 cufft=12.3.0.29 cupti=13.3.35
      cudart=13.3.29 nvrtc=13.3.33 nvjitlink=13.3.33 nvcc=13.3.33 ptxas=13.3.33 cccl=13.3.3.3.1 crt=13.3.33 nvvm=13.3.33
      libdevice=13.3.33 culibos=13.3.33 nvtx=13.3.29 profiler_api=13.3.27 nvml_dev=13.3.29 cuobjdump=13.3.29
      nvdisasm=13.3.29 cuxxfilt=13.3.29
  "13.3.1":
    source: cuda-toolkit 13.3.1
    date: "2026-06-29"
    components: >-
      cublas=13.6.0.2 cusparse=12.8.2.51 cusolver=12.2.6.9 curand=10.4.3.29 cufft=12.3.0.29 cupti=13.3.75 cudart=13.3.29
      nvrtc=13.3.33 nvjitlink=13.3.33 nvcc=13.3.73 ptxas=13.3.73 cccl=13.3.3.4.1 crt=13.3.73 nvvm=13.3.73
      libdevice=13.3.73 culibos=13.3.33 nvtx=13.3.29 profiler_api=13.3.27 nvml_dev=13.3.29 cuobjdump=13.3.73
      nvdisasm=13.3.73 cuxxfilt=13.3.29
  "13.4.1":
    source: cuda-toolkit 13.4.1.0
    date: "2026-09-09"
    components: >-
      cublas=13.7.0.27 cusparse=12.8.6.49 cusolver=12.3.2.15 curand=10.4.4.49 cufft=12.4.0.34 cupti=13.4.58
      cudart=13.4.49 nvrtc=13.4.59 nvjitlink=13.4.52 nvcc=13.4.59 ptxas=13.4.59 cccl=13.3.4.2.1 crt=13.4.59 nvvm=13.4.59
      libdevice=13.4.59 culibos=13.4.49 nvtx=13.4.49 profiler_api=13.4.49 nvml_dev=13.4.61 cuobjdump=13.4.49
      nvdisasm=13.4.49 cuxxfilt=13.4.49
  "13.4.2":
    source: cuda-toolkit 13.4.2
    date: "2026-09-16"
    components: >-
      cublas=13.8.0.4 cusparse=12.8.6.72 cusolver=12.3.4.7 curand=10.4.4.72 cufft=12.4.0.43 cupti=13.4.92 cudart=13.4.92
      nvrtc=13.4.92 nvjitlink=13.4.92 nvcc=13.4.92 ptxas=13.4.92 cccl=13.3.4.3.1 crt=13.4.92 nvvm=13.4.92
      libdevice=13.4.92 culibos=13.4.92 nvtx=13.4.92 profiler_api=13.4.92 nvml_dev=13.4.92 cuobjdump=13.4.92
      nvdisasm=13.4.92 cuxxfilt=13.4.92
  "13.4.3":
    source: cuda-toolkit 13.4.3
    date: "2026-10-14"
    components: >-
      cublas=13.8.0.4 cusparse=12.8.6.72 cusolver=12.3.5.3 curand=10.4.4.72 cufft=12.4.0.43 cupti=13.4.92 cudart=13.4.92
      nvrtc=13.4.92 nvjitlink=13.4.92 nvcc=13.4.92 ptxas=13.4.92 cccl=13.3.4.3.1 crt=13.4.92 nvvm=13.4.92
      libdevice=13.4.92 culibos=13.4.92 nvtx=13.4.92 profiler_api=13.4.92 nvml_dev=13.4.92 cuobjdump=13.4.92
      nvdisasm=13.4.92 cuxxfilt=13.4.92
  "13.5.0":
    source: manifest
    date: "2026-11-04"
    components: >-
      cublas=13.10.0.20 cusparse=12.9.4.2 cusolver=12.4.1.2 curand=10.4.5.25 cufft=12.5.0.14 cupti=13.5.25
      cudart=13.5.37 nvrtc=13.5.37 nvjitlink=13.5.37 nvcc=13.5.37 ptxas=13.5.37 cccl=13.3.5.0.6 crt=13.5.37 nvvm=13.5.37
      libdevice=13.5.37 culibos=13.5.25 nvtx=13.5.25 profiler_api=13.5.25 nvml_dev=13.5.37 cuobjdump=13.5.37
      nvdisasm=13.5.37 cuxxfilt=13.5.37 nvprune=13.5.37
  "13.5.1":
    source: cuda-toolkit 13.5.1
    date: "2026-12-07"
    components: >-
      cublas=13.11.0.59 cusparse=12.9.8.2 cusolver=12.4.2.4 curand=10.4.5.76 cufft=12.5.0.65 cupti=13.5.76
      cudart=13.5.76 nvrtc=13.5.79 nvjitlink=13.5.79 nvcc=13.5.79 ptxas=13.5.79 cccl=13.3.5.0.6 crt=13.5.79 nvvm=13.5.79
      libdevice=13.5.79 culibos=13.5.76 nvtx=13.5.76 profiler_api=13.5.76 nvml_dev=13.5.79 cuobjdump=13.5.76
      nvdisasm=13.5.76 cuxxfilt=13.5.76

wheels:
  "11":
    source: cuda-toolkit 11.8.0
    date: "2025-08-13"
    components: >-
      cublas=nvidia-cublas-cu11 cusparse=nvidia-cusparse-cu11 cusolver=nvidia-cusolver-cu11 curand=nvidia-curand-cu11
      cufft=nvidia-cufft-cu11 cupti=nvidia-cuda-cupti-cu11 cudart=nvidia-cuda-runtime-cu11 nvrtc=nvidia-cuda-nvrtc-cu11
      nvcc=nvidia-cuda-nvcc-cu11 ptxas=nvidia-cuda-nvcc-cu11 cccl=nvidia-cuda-cccl-cu11 nvtx=nvidia-nvtx-cu11
      profiler_api=nvidia-cuda-profiler-api-cu11 nvml_dev=nvidia-nvml-dev-cu11 cuxxfilt=nvidia-cuda-cuxxfilt-cu11
  "12":
    source: cuda-toolkit 12.9.2.0
    date: "2026-04-14"
    components: >-
      cublas=nvidia-cublas-cu12 cusparse=nvidia-cusparse-cu12 cusolver=nvidia-cusolver-cu12 curand=nvidia-curand-cu12
      cufft=nvidia-cufft-cu12 cupti=nvidia-cuda-cupti-cu12 cudart=nvidia-cuda-runtime-cu12 nvrtc=nvidia-cuda-nvrtc-cu12
      nvjitlink=nvidia-nvjitlink-cu12 nvcc=nvidia-cuda-nvcc-cu12 ptxas=nvidia-cuda-nvcc-cu12 cccl=nvidia-cuda-cccl-cu12
      nvtx=nvidia-nvtx-cu12 profiler_api=nvidia-cuda-profiler-api-cu12 nvml_dev=nvidia-nvml-dev-cu12
      cuxxfilt=nvidia-cuda-cuxxfilt-cu12
  "13":
    source: cuda-toolkit 13.5.1
    date: "2026-12-07"
    components: >-
      cublas=nvidia-cublas cusparse=nvidia-cusparse cusolver=nvidia-cusolver curand=nvidia-curand cufft=nvidia-cufft
      cupti=nvidia-cuda-cupti cudart=nvidia-cuda-runtime nvrtc=nvidia-cuda-nvrtc nvjitlink=nvidia-nvjitlink
      nvcc=nvidia-cuda-nvcc ptxas=nvidia-cuda-nvcc cccl=nvidia-cuda-cccl crt=nvidia-cuda-crt nvvm=nvidia-nvvm
      libdevice=nvidia-nvvm culibos=nvidia-cuda-culibos nvtx=nvidia-nvtx profiler_api=nvidia-cuda-profiler-api
      nvml_dev=nvidia-nvml-dev cuobjdump=nvidia-cuda-cuobjdump nvdisasm=nvidia-cuda-nvdisasm
      cuxxfilt=nvidia-cuda-cuxxfilt
