---
# How to recognise each framework and how it loads NVIDIA's libraries. gpu_facts gets this whole file.
# Source: the frameworks' published wheels. `make test-real` holds the predictions against real processes.
#
# distributions: patterns for its names in site-packages, the GPU builds first
# cuda, cudnn:   clues to what it was built with; the first whose pattern matches wins, and its groups are joined
#                with dots. `read` is its `metadata`, or of the file at `path`: the `text`, the file's `name`, the
#                `needed` sonames, the sonames among its `strings`, or the library's `version`. With no CUDA, it is
#                a CPU build.
# import, use:   what happens on import, and on first use of the GPU. A step is one of
#                  load: a file, opened by its path; with `global`, and with
#                        opens, may_open: components that this file then opens by soname
#                        rescue:          components to preload if it does not load at first
#                  preload: components opened by their paths in NVIDIA's wheels, where those are installed
#                and may have `if`, a file that must contain a text.
# compiles:      true if it builds CUDA code on the host
# title, builds: its name in messages, and what to install to get a build for a given CUDA major

frameworks:
  tensorflow:
    title: TensorFlow
    distributions: [tensorflow-gpu, tensorflow, tf-nightly, tensorflow-cpu]
    cuda:
      - read: text
        path: tensorflow/python/platform/build_info.py
        pattern: "'cuda_version'[,:] '([0-9]+\\.[0-9]+)"
    cudnn:
      - read: text
        path: tensorflow/include/third_party/gpus/cudnn/include/cudnn_version.h
        pattern: 'define CUDNN_MAJOR (\d+)\s+#define CUDNN_MINOR (\d+)\s+#define CUDNN_PATCHLEVEL (\d+)'
      - &cudnn_requirement {read: metadata, pattern: '^Requires-Dist: nvidia.cudnn.cu\d+[^;\n]*?[=>]=(\d+\.\d+(?:\.\d+)?)'}
      - {read: text, path: tensorflow/python/platform/build_info.py, pattern: "'cudnn_version'[,:] '([0-9.]+)"}
    import:
      - load: tensorflow/python/_pywrap_tensorflow_internal.so
      - {load: "tensorflow/libtensorflow_framework.so.[0-9]", may_open: [cudart]}
    use:
      - load: tensorflow/libtensorflow_framework.so.[0-9]
        opens: [cudart, cublas, cufft, cusolver, cusparse, cudnn]
    builds: {"11": "tensorflow[and-cuda]==2.14.*"}

  torch:
    title: torch
    distributions: [torch]
    cuda:
      - {read: text, path: torch/version.py, pattern: "^cuda\\b[^=\\n]*= *['\"]([0-9.]+)"}
    cudnn:
      - *cudnn_requirement
      - {read: name, path: "../../../conda-meta/pytorch-[0-9]*.json", pattern: 'cudnn([0-9.]+)_'}
      - {read: version, path: "torch/lib/libcudnn.so.[0-9]*"}
      - &cudnn_soname {read: needed, path: torch/lib/libtorch_cuda.so, pattern: '^libcudnn\.so\.(\d+)'}
    import:
      - load: torch/lib/libtorch_global_deps.so
        global: true
        rescue: &torch_wheels [cublas, cudnn, nvrtc, cudart, cupti, cufft, curand, nvjitlink, cusparse, cusolver, nccl]
      - preload: *torch_wheels
        if: {file: torch/__init__.py, contains: /proc/self/maps}
      - preload: [nvrtc_builtins]
        if: {file: torch/__init__.py, contains: libnvrtc-builtins.so}
      - load: torch/_C.*.so
    use:
      - load: torch/lib/libtorch_cuda.so
      - load: torch/lib/libtorch_cuda_linalg.so
    builds: {"11": torch==2.0.1, "12": "torch==2.10.*"}

  jax:
    title: JAX
    distributions: ['jax-cuda\d+-plugin', jaxlib]
    cuda:
      - {read: metadata, pattern: '^(?:Name: jax.cuda|Version: .*\+cuda)(\d\d)'}
    cudnn:
      - *cudnn_requirement
      - {read: metadata, pattern: '^Version: .*cudnn(\d)(\d+)'}
    import: []
    use:
      - preload: [cudart, nvrtc, cublas, nccl, cupti, cusparse, cusolver, cufft, cudnn]
        if: {file: jax_plugins/xla_cuda*/__init__.py, contains: _load_nvidia_libraries}
      - load: jax_cuda*_plugin/_versions.so
        opens: &jax_needs [cudart, cudnn, cufft, cupti, cublas, cusparse]
        may_open: [cusolver]
      - {load: jax_plugins/xla_cuda*/xla_cuda_plugin.so, opens: *jax_needs, may_open: [nccl]}
      # Before the plugins, CUDA was built into jaxlib.
      - load: jaxlib/xla_extension.so
        if: {file: jaxlib-*.dist-info/METADATA, contains: +cuda}
        opens: *jax_needs
    builds: {"12": "jax[cuda12]"}

  onnxruntime:
    title: ONNX Runtime
    distributions: [onnxruntime-gpu, onnxruntime]
    cuda:
      - {read: text, path: onnxruntime/capi/build_and_package_info.py, pattern: "cuda_version = '([0-9]+\\.[0-9]+)"}
      - {read: needed, path: &provider onnxruntime/capi/libonnxruntime_providers_cuda.so, pattern: '^libcu(?:dart|blas)\.so\.(\d+)'}
    cudnn:
      - {<<: *cudnn_soname, path: *provider}
    import: []
    use:
      - {load: onnxruntime/capi/libonnxruntime_providers_shared.so, global: true}
      - load: *provider
    builds: {"11": onnxruntime-gpu==1.18.0, "12": onnxruntime-gpu<1.27}

  ctranslate2:
    title: CTranslate2
    distributions: [ctranslate2]
    cuda:
      - {read: strings, path: &ctranslate2 ctranslate2.libs/libctranslate2*.so*, pattern: 'libcublas\.so\.(\d+)'}
    cudnn:
      - {read: name, path: ctranslate2.libs/libcudnn-*, pattern: '\.so\.([0-9.]+)'}
      - {<<: *cudnn_soname, path: *ctranslate2}
    import:
      - load: ctranslate2/_ext.*.so
    use:
      - {load: *ctranslate2, opens: [cublas]}
    builds: {"11": ctranslate2<4}

  cupy:
    title: CuPy
    distributions: ['cupy-cuda\w+', cupy]
    cuda:
      - {read: needed, path: cupy_backends/cuda/libs/cublas.*.so, pattern: '^libcublas\.so\.(\d+)'}
      - {read: metadata, pattern: '^Name: cupy.cuda(\d\d)'}
    cudnn:
      - {read: text, path: cupy/.data/_wheel.json, pattern: '"cudnn": \{"version": "([0-9.]+)'}
    # cuDNN is optional for CuPy, so it is not traced. From 14 on, CuPy finds NVIDIA's wheels by itself.
    import: []
    use:
      - preload: [nvrtc, nvjitlink, cublas, curand, cusparse, cusolver]
        if: {file: cupy/_environment.py, contains: pathfinder}
      - {load: cupy_backends/cuda/libs/nvrtc.*.so, opens: [nvrtc]}
      - load: cupy_backends/cuda/libs/cublas.*.so
      - load: cupy_backends/cuda/libs/curand.*.so
      - load: cupy_backends/cuda/libs/cusparse.*.so
      - load: cupy_backends/cuda/libs/cusolver.*.so
    builds: {"11": cupy-cuda11x, "12": cupy-cuda12x}

  deepspeed:
    title: DeepSpeed
    distributions: [deepspeed]
    cuda:
      - {read: text, path: deepspeed/git_version_info_installed.py, pattern: "'cuda_version': '([1-9][0-9.]+)"}
    compiles: true

# Each component's sonames, by CUDA major. Where the soname changes with the minor, it is left out, or is a
# pattern that only `preload` can use.
sonames:
  "11":
    cudart: [libcudart.so.11.0]
    cublas: [libcublas.so.11, libcublasLt.so.11]
    cufft: [libcufft.so.10]
    curand: [libcurand.so.10]
    cusolver: [libcusolver.so.11]
    cusparse: [libcusparse.so.11]
    nvrtc: [libnvrtc.so.11.2]
    nccl: [libnccl.so.2]
  "12":
    cudart: [libcudart.so.12]
    cublas: [libcublas.so.12, libcublasLt.so.12]
    cufft: [libcufft.so.11]
    cupti: [libcupti.so.12]
    curand: [libcurand.so.10]
    cusolver: [libcusolver.so.11]
    cusparse: [libcusparse.so.12]
    nvjitlink: [libnvJitLink.so.12]
    nvrtc: [libnvrtc.so.12]
    nvrtc_builtins: ["libnvrtc-builtins.so.12.*"]
    nccl: [libnccl.so.2]
  "13":
    cudart: [libcudart.so.13]
    cublas: [libcublas.so.13, libcublasLt.so.13]
    cufft: [libcufft.so.12]
    cupti: [libcupti.so.13]
    curand: [libcurand.so.10]
    cusolver: [libcusolver.so.12]
    cusparse: [libcusparse.so.12]
    nvjitlink: [libnvJitLink.so.13]
    nvrtc: [libnvrtc.so.13]
    nvrtc_builtins: ["libnvrtc-builtins.so.13.*"]
    nccl: [libnccl.so.2]

# cuDNN goes on without these, but takes them from wherever the search finds them.
optional_cudnn_parts: [libcudnn_engines_tensor_ir, libcudnn_ext]
