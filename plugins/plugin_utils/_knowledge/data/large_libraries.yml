---
# What `gpufleet check` assumes of libraries that are too large to fetch. It reads the small ones from the wheel.
# Source: the published wheels for x86_64. A few releases of each row were read, and stand for the rest.
#
# Under `frameworks`, the first row whose `path` and `release` match a file describes it:
#   needs:       the components that it links
#   if_required: it links only those of `needs` that the wheel requires or bundles
#   links:       patterns for the files of the same wheel that it links
#   mentions:    the components that it opens by a name among its strings
#   searches:    the folders under nvidia/ on its RUNPATH
#   like:        a small file in the same folder that has the same search path
#   code:        its architectures; or the `path` of a text file, with a `pattern` for them. With `ptx_brings_sm`, each
#                compute_N there stands for sm_N too
#   machine:     the only architecture on which the row holds

frameworks:
  tensorflow:
    - {path: &tf "tensorflow/libtensorflow_framework.so.[0-9]", release: {to: "2.13"}}
    - {path: *tf, release: {to: "2.15"}, searches: &tf_wheels [cublas, cuda_runtime, cudnn, cufft, cusolver, cusparse]}
    - path: *tf
      release: {to: 2.16.1}
      searches: [cuda_runtime]
      code: &tf_code {path: tensorflow/python/platform/build_info.py, pattern: "'((?:sm|compute)_[0-9]+[af]?)'", ptx_brings_sm: true}
    - {path: *tf, release: {from: "2.21", to: "2.21"}, searches: [cublas, cuda_runtime, cudnn, cufft, cusparse], code: *tf_code}
    - {path: *tf, searches: *tf_wheels, code: *tf_code}

  torch:
    - path: torch/lib/libtorch_cuda.so
      needs: [cudart, cusparse, cufft, curand, cublas, cudnn, nccl, cupti]
      if_required: true
      links: [torch/lib/libc10*.so, torch/lib/libtorch_cpu.so]
      like: &small_torch torch/lib/libtorch_global_deps.so
      code: {path: torch/include/ATen/cuda/CUDAConfig.h, pattern: 'code=((?:sm|compute)_[0-9]+[af]?)'}
    - {path: torch/lib/libtorch_python.so, links: [torch/lib/libtorch_cuda.so, torch/lib/libtorch_cpu.so], like: *small_torch}
    - {path: torch/lib/libtorch_cuda_linalg.so, needs: [cusolver], if_required: true, like: *small_torch}

  onnxruntime:
    - path: &provider onnxruntime/capi/libonnxruntime_providers_cuda.so
      release: {to: "1.19"}
      needs: &linked [cublas, curand, cufft, cudart, cudnn]
      code: sm_52 sm_60 sm_61 sm_70 sm_75 sm_80 compute_52 compute_80
    - {path: *provider, release: {to: "1.21"}, needs: *linked}
    - path: *provider
      release: {to: "1.22"}
      needs: &with_nvrtc [cublas, curand, cufft, cudart, cudnn, nvrtc]
      code: sm_60 sm_70 sm_75 sm_80 sm_86 sm_90 compute_90
    - {path: *provider, release: {to: "1.26"}, needs: *linked, code: sm_60 sm_70 sm_75 sm_80 sm_86 sm_90a compute_90}
    - {path: *provider, release: {to: "1.27"}, needs: *with_nvrtc, code: &with_sm_100 sm_75 sm_80 sm_86 sm_89 sm_90a sm_100a sm_120a compute_120}
    - {path: *provider, release: {to: "1.29"}, needs: [cublas, curand, cudart], code: *with_sm_100}
    - {path: *provider, needs: [cublas, curand, cudart], code: sm_75 sm_80 sm_86 sm_89 sm_90a sm_120a}

  ctranslate2:
    - path: ctranslate2.libs/libctranslate2*.so*
      machine: x86_64
      mentions: [cublas]
      links: [ctranslate2.libs/libcudnn-*]
      code: sm_53 sm_60 sm_70 sm_80 sm_86 compute_86

# The components that NVIDIA's own libraries link. Each finds them beside itself, and in the folder of their wheel.
nvidia:
  libcublas: [cublas]
  libcusparse: [nvjitlink]
  libcusolver: [nvjitlink, cusparse, cublas]
