---
# The manifests that are known to exist, by product. A mirror's own listing adds to them, and an exact request is
# tried under its own number, so a release that is missing here can still be installed by name.
# Sources: NVIDIA's redistrib manifests; the lists of them in NixOS/nixpkgs and google-ml-infra/rules_ml_toolchain.
labels:
  cuda: >-
    11.4.2 11.4.3 11.4.4 11.5.0 11.5.1 11.5.2 11.6.0 11.6.1 11.6.2 11.7.0 11.7.1 11.8.0 12.0.0 12.0.1 12.1.0 12.1.1
    12.2.0 12.2.1 12.2.2 12.3.0 12.3.1 12.3.2 12.4.0 12.4.1 12.5.0 12.5.1 12.6.0 12.6.1 12.6.2 12.6.3 12.8.0 12.8.1
    12.8.2 12.9.0 12.9.1 12.9.2 13.0.0 13.0.1 13.0.2 13.0.3 13.1.0 13.1.1 13.1.2 13.2.0 13.2.1 13.2.2 13.3.0 13.3.1
    13.4.1 13.4.2 13.4.3 13.5.0
  cudnn: >-
    8.5.0 8.6.0 8.7.0 8.8.0 8.8.1 8.9.0 8.9.1 8.9.2 8.9.3 8.9.4 8.9.5 8.9.6 8.9.7 9.0.0 9.1.0 9.1.1 9.2.0 9.2.1
    9.3.0 9.4.0 9.5.0 9.5.1 9.6.0 9.7.0 9.7.1 9.8.0 9.9.0 9.10.0 9.10.1 9.10.2 9.11.0 9.11.1 9.12.0 9.13.0 9.13.1
    9.14.0 9.15.0 9.15.1 9.16.0 9.17.0 9.17.1 9.18.0 9.18.1 9.19.0 9.19.1 9.20.0 9.21.0 9.21.1 9.22.0 9.27.0 9.28.1
  cutensor: >-
    1.3.2 1.3.3 1.4.0 1.5.0 1.6.0 1.6.1 1.6.2 1.7.0 2.0.0 2.0.1 2.0.2 2.0.2.1 2.1.0 2.2.0 2.3.0 2.3.1
  cusparselt: >-
    0.3.0 0.4.0 0.5.0 0.5.1 0.5.2 0.6.0 0.6.1 0.6.2 0.6.3 0.7.0 0.7.1 0.8.0 0.8.1

# A component's version is not its toolkit's: CUDA 11.7.1 has cuBLAS 11.10.3.66. This table lets wheels and
# installed copies be matched to a CUDA release with no manifest at hand. Source: NVIDIA's CUDA manifests.
cuda:
  "11.4.2": >-
    cublas=11.6.1.51 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
    cudart=11.4.108 nvrtc=11.4.120 nvcc=11.4.120 cccl=11.4.122 nvtx=11.4.120
  "11.4.3": >-
    cublas=11.6.5.2 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
    cudart=11.4.148 nvrtc=11.4.152 nvcc=11.4.152 cccl=11.4.122 nvtx=11.4.120
  "11.4.4": >-
    cublas=11.6.5.2 cusparse=11.6.0.120 cusolver=11.2.0.120 curand=10.2.5.120 cufft=10.5.2.100 cupti=11.4.120
    cudart=11.4.148 nvrtc=11.4.152 nvcc=11.4.152 cccl=11.4.122 nvtx=11.4.120
  "11.5.0": >-
    cublas=11.7.3.1 cusparse=11.7.0.31 cusolver=11.2.1.48 curand=10.2.6.48 cufft=10.6.0.54 cupti=11.5.57
    cudart=11.5.50 nvrtc=11.5.50 nvcc=11.5.50 cccl=11.5.62 nvtx=11.5.50
  "11.5.1": >-
    cublas=11.7.4.6 cusparse=11.7.0.107 cusolver=11.3.2.107 curand=10.2.7.107 cufft=10.6.0.107 cupti=11.5.114
    cudart=11.5.117 nvrtc=11.5.119 nvcc=11.5.119 cccl=11.5.62 nvtx=11.5.114
  "11.5.2": >-
    cublas=11.7.4.6 cusparse=11.7.0.107 cusolver=11.3.2.107 curand=10.2.7.107 cufft=10.6.0.107 cupti=11.5.114
    cudart=11.5.117 nvrtc=11.5.119 nvcc=11.5.119 cccl=11.5.62 nvtx=11.5.114
  "11.6.0": >-
    cublas=11.8.1.74 cusparse=11.7.1.55 cusolver=11.3.2.55 curand=10.2.9.55 cufft=10.7.0.55 cupti=11.6.55
    cudart=11.6.55 nvrtc=11.6.55 nvcc=11.6.55 cccl=11.6.55 nvtx=11.6.55
  "11.6.1": >-
    cublas=11.8.1.74 cusparse=11.7.2.112 cusolver=11.3.3.112 curand=10.2.9.55 cufft=10.7.1.112 cupti=11.6.112
    cudart=11.6.55 nvrtc=11.6.112 nvcc=11.6.112 cccl=11.6.55 nvtx=11.6.112
  "11.6.2": >-
    cublas=11.9.2.110 cusparse=11.7.2.124 cusolver=11.3.4.124 curand=10.2.9.124 cufft=10.7.2.124 cupti=11.6.124
    cudart=11.6.55 nvrtc=11.6.124 nvcc=11.6.124 cccl=11.6.55 nvtx=11.6.124
  "11.7.0": >-
    cublas=11.10.1.25 cusparse=11.7.3.50 cusolver=11.3.5.50 curand=10.2.10.50 cufft=10.7.2.50 cupti=11.7.50
    cudart=11.7.60 nvrtc=11.7.50 nvcc=11.7.64 cccl=11.7.58 nvtx=11.7.50
  "11.7.1": >-
    cublas=11.10.3.66 cusparse=11.7.4.91 cusolver=11.4.0.1 curand=10.2.10.91 cufft=10.7.2.91 cupti=11.7.101
    cudart=11.7.99 nvrtc=11.7.99 nvcc=11.7.99 cccl=11.7.91 nvtx=11.7.91
  "11.8.0": >-
    cublas=11.11.3.6 cusparse=11.7.5.86 cusolver=11.4.1.48 curand=10.3.0.86 cufft=10.9.0.58 cupti=11.8.87
    cudart=11.8.89 nvrtc=11.8.89 nvcc=11.8.89 cccl=11.8.89 nvtx=11.8.86 profiler_api=11.8.86
  "12.0.0": >-
    cublas=12.0.1.189 cusparse=12.0.0.76 cusolver=11.4.2.57 curand=10.3.1.50 cufft=11.0.0.21 cupti=12.0.90
    cudart=12.0.107 nvrtc=12.0.76 nvjitlink=12.0.76 nvcc=12.0.76 cccl=12.0.90 nvtx=12.0.76 profiler_api=12.0.76
  "12.0.1": >-
    cublas=12.0.2.224 cusparse=12.0.1.140 cusolver=11.4.3.1 curand=10.3.1.124 cufft=11.0.1.95 cupti=12.0.146
    cudart=12.0.146 nvrtc=12.0.140 nvjitlink=12.0.140 nvcc=12.0.140 cccl=12.0.140 nvtx=12.0.140
    profiler_api=12.0.140
  "12.1.0": >-
    cublas=12.1.0.26 cusparse=12.0.2.55 cusolver=11.4.4.55 curand=10.3.2.56 cufft=11.0.2.4 cupti=12.1.62
    cudart=12.1.55 nvrtc=12.1.55 nvjitlink=12.1.55 nvcc=12.1.66 cccl=12.1.55 nvtx=12.1.66 profiler_api=12.1.55
  "12.1.1": >-
    cublas=12.1.3.1 cusparse=12.1.0.106 cusolver=11.4.5.107 curand=10.3.2.106 cufft=11.0.2.54 cupti=12.1.105
    cudart=12.1.105 nvrtc=12.1.105 nvjitlink=12.1.105 nvcc=12.1.105 cccl=12.1.109 nvtx=12.1.105
    profiler_api=12.1.105
  "12.2.0": >-
    cublas=12.2.1.16 cusparse=12.1.1.53 cusolver=11.5.0.53 curand=10.3.3.53 cufft=11.0.8.15 cupti=12.2.60
    cudart=12.2.53 nvrtc=12.2.91 nvjitlink=12.2.91 nvcc=12.2.91 cccl=12.2.53 nvtx=12.2.53 profiler_api=12.2.53
  "12.2.1": >-
    cublas=12.2.4.5 cusparse=12.1.2.129 cusolver=11.5.1.129 curand=10.3.3.129 cufft=11.0.8.91 cupti=12.2.131
    cudart=12.2.128 nvrtc=12.2.128 nvjitlink=12.2.128 nvcc=12.2.128 cccl=12.2.128 nvtx=12.2.128
    profiler_api=12.2.128
  "12.2.2": >-
    cublas=12.2.5.6 cusparse=12.1.2.141 cusolver=11.5.2.141 curand=10.3.3.141 cufft=11.0.8.103 cupti=12.2.142
    cudart=12.2.140 nvrtc=12.2.140 nvjitlink=12.2.140 nvcc=12.2.140 cccl=12.2.140 nvtx=12.2.140
    profiler_api=12.2.140
  "12.3.0": >-
    cublas=12.3.2.9 cusparse=12.1.3.153 cusolver=11.5.3.52 curand=10.3.4.52 cufft=11.0.11.19 cupti=12.3.52
    cudart=12.3.52 nvrtc=12.3.52 nvjitlink=12.3.52 nvcc=12.3.52 cccl=12.3.52 nvtx=12.3.52 profiler_api=12.3.52
  "12.3.1": >-
    cublas=12.3.4.1 cusparse=12.2.0.103 cusolver=11.5.4.101 curand=10.3.4.101 cufft=11.0.12.1 cupti=12.3.101
    cudart=12.3.101 nvrtc=12.3.103 nvjitlink=12.3.101 nvcc=12.3.103 cccl=12.3.101 nvtx=12.3.101
    profiler_api=12.3.101
  "12.3.2": >-
    cublas=12.3.4.1 cusparse=12.2.0.103 cusolver=11.5.4.101 curand=10.3.4.107 cufft=11.0.12.1 cupti=12.3.101
    cudart=12.3.101 nvrtc=12.3.107 nvjitlink=12.3.101 nvcc=12.3.107 cccl=12.3.101 nvtx=12.3.101
    profiler_api=12.3.101
  "12.4.0": >-
    cublas=12.4.2.65 cusparse=12.3.0.142 cusolver=11.6.0.99 curand=10.3.5.119 cufft=11.2.0.44 cupti=12.4.99
    cudart=12.4.99 nvrtc=12.4.99 nvjitlink=12.4.99 nvcc=12.4.99 cccl=12.4.99 nvtx=12.4.99 profiler_api=12.4.99
  "12.4.1": >-
    cublas=12.4.5.8 cusparse=12.3.1.170 cusolver=11.6.1.9 curand=10.3.5.147 cufft=11.2.1.3 cupti=12.4.127
    cudart=12.4.127 nvrtc=12.4.127 nvjitlink=12.4.127 nvcc=12.4.131 cccl=12.4.127 nvtx=12.4.127
    profiler_api=12.4.127
  "12.5.0": >-
    cublas=12.5.2.13 cusparse=12.4.1.24 cusolver=11.6.2.40 curand=10.3.6.39 cufft=11.2.3.18 cupti=12.5.39
    cudart=12.5.39 nvrtc=12.5.40 nvjitlink=12.5.40 nvcc=12.5.40 cccl=12.5.39 nvtx=12.5.39 profiler_api=12.5.39
  "12.5.1": >-
    cublas=12.5.3.2 cusparse=12.5.1.3 cusolver=11.6.3.83 curand=10.3.6.82 cufft=11.2.3.61 cupti=12.5.82
    cudart=12.5.82 nvrtc=12.5.82 nvjitlink=12.5.82 nvcc=12.5.82 cccl=12.5.39 nvtx=12.5.82 profiler_api=12.5.39
  "12.6.0": >-
    cublas=12.6.0.22 cusparse=12.5.2.23 cusolver=11.6.4.38 curand=10.3.7.37 cufft=11.2.6.28 cupti=12.6.37
    cudart=12.6.37 nvrtc=12.6.20 nvjitlink=12.6.20 nvcc=12.6.20 cccl=12.6.37 nvtx=12.6.37 profiler_api=12.6.37
  "12.6.1": >-
    cublas=12.6.1.4 cusparse=12.5.3.3 cusolver=11.6.4.69 curand=10.3.7.68 cufft=11.2.6.59 cupti=12.6.68
    cudart=12.6.68 nvrtc=12.6.68 nvjitlink=12.6.68 nvcc=12.6.68 cccl=12.6.37 nvtx=12.6.68 profiler_api=12.6.68
  "12.6.2": >-
    cublas=12.6.3.3 cusparse=12.5.4.2 cusolver=11.7.1.2 curand=10.3.7.77 cufft=11.3.0.4 cupti=12.6.80 cudart=12.6.77
    nvrtc=12.6.77 nvjitlink=12.6.77 nvcc=12.6.77 cccl=12.6.77 nvtx=12.6.77 profiler_api=12.6.77
  "12.6.3": >-
    cublas=12.6.4.1 cusparse=12.5.4.2 cusolver=11.7.1.2 curand=10.3.7.77 cufft=11.3.0.4 cupti=12.6.80 cudart=12.6.77
    nvrtc=12.6.85 nvjitlink=12.6.85 nvcc=12.6.85 cccl=12.6.77 nvtx=12.6.77 profiler_api=12.6.77
  "12.8.0": >-
    cublas=12.8.3.14 cusparse=12.5.7.53 cusolver=11.7.2.55 curand=10.3.9.55 cufft=11.3.3.41 cupti=12.8.57
    cudart=12.8.57 nvrtc=12.8.61 nvjitlink=12.8.61 nvcc=12.8.61 cccl=12.8.55 nvtx=12.8.55 profiler_api=12.8.55
  "12.8.1": >-
    cublas=12.8.4.1 cusparse=12.5.8.93 cusolver=11.7.3.90 curand=10.3.9.90 cufft=11.3.3.83 cupti=12.8.90
    cudart=12.8.90 nvrtc=12.8.93 nvjitlink=12.8.93 nvcc=12.8.93 cccl=12.8.90 nvtx=12.8.90 profiler_api=12.8.90
  "12.9.0": >-
    cublas=12.9.0.13 cusparse=12.5.9.5 cusolver=11.7.4.40 curand=10.3.10.19 cufft=11.4.0.6 cupti=12.9.19
    cudart=12.9.37 nvrtc=12.9.41 nvjitlink=12.9.41 nvcc=12.9.41 cccl=12.9.27 nvtx=12.9.19 profiler_api=12.9.19
  "12.9.1": >-
    cublas=12.9.1.4 cusparse=12.5.10.65 cusolver=11.7.5.82 curand=10.3.10.19 cufft=11.4.1.4 cupti=12.9.79
    cudart=12.9.79 nvrtc=12.9.86 nvjitlink=12.9.86 nvcc=12.9.86 cccl=12.9.27 nvtx=12.9.79 profiler_api=12.9.79
  "13.0.0": >-
    cublas=13.0.0.19 cusparse=12.6.2.49 cusolver=12.0.3.29 curand=10.4.0.35 cufft=12.0.0.15 cupti=13.0.48
    cudart=13.0.48 nvrtc=13.0.48 nvjitlink=13.0.39 nvcc=13.0.48 cccl=13.0.50 crt=13.0.48 nvvm=13.0.48
    culibos=13.0.39 nvtx=13.0.39 profiler_api=13.0.39
  "13.0.1": >-
    cublas=13.0.2.14 cusparse=12.6.3.3 cusolver=12.0.4.66 curand=10.4.0.35 cufft=12.0.0.61 cupti=13.0.85
    cudart=13.0.88 nvrtc=13.0.88 nvjitlink=13.0.88 nvcc=13.0.88 cccl=13.0.85 crt=13.0.88 nvvm=13.0.88
    culibos=13.0.85 nvtx=13.0.85 profiler_api=13.0.85
  "13.0.2": >-
    cublas=13.1.0.3 cusparse=12.6.3.3 cusolver=12.0.4.66 curand=10.4.0.35 cufft=12.0.0.61 cupti=13.0.85
    cudart=13.0.96 nvrtc=13.0.88 nvjitlink=13.0.88 nvcc=13.0.88 cccl=13.0.85 crt=13.0.88 nvvm=13.0.88
    culibos=13.0.85 nvtx=13.0.85 profiler_api=13.0.85
  "13.5.0": >-
    cublas=13.10.0.20 cusparse=12.9.4.2 cusolver=12.4.1.2 curand=10.4.5.25 cufft=12.5.0.14 cupti=13.5.25
    cudart=13.5.37 nvrtc=13.5.37 nvjitlink=13.5.37 nvcc=13.5.37 cccl=13.3.5.0.6 crt=13.5.37 nvvm=13.5.37
    culibos=13.5.25 nvtx=13.5.25 profiler_api=13.5.25
