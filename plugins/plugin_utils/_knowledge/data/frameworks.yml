---
# How to recognise each framework and how it loads NVIDIA's libraries. gpu_facts gets this whole file.
# Source: the frameworks' published wheels. `make test-real` holds the predictions against real processes.
#
# A clue says what to `read`: the distribution's `metadata`, or of the file at `path` its `text`, its `name`, the
# `needed` sonames, the sonames among its `strings`, the library's `version`, the architectures of its GPU `code`, or
# those `listed` among its strings. Of several clues, the first whose `pattern` matches wins, and its groups are joined
# with dots, unless the clue says what it `means`. A span has `from`, `to` or both, and includes them.
#
# distributions: patterns for its names in site-packages, the GPU builds first
# cuda, cudnn:   clues to what it was built with. With `cudnn_from_table`, builds.yml fills in what they leave open
# sonames:       clues whose matches are each a component and the end of its soname. They beat the table below
# architectures: clues to the GPUs that it has code for
# cpu:           clues that it is no build for CUDA, whatever else its files say
# other_gpus, gpu, else_cpu:
#                where no CUDA is found, clues that it is for another maker's GPUs; failing that for NVIDIA's, so that
#                it could not be read; failing that for the CPU
# import, use:   what happens on import, and on first use of the GPU. A step is one of
#                  load: a file, opened by its path; with `global`, and with
#                        opens, may_open: components that this file then opens by soname; `may_open` also takes sonames
#                        rescue:          components to preload if it does not load at first
#                  preload: components opened by their paths in NVIDIA's wheels, where those are installed
#                and may have `if`: a `file` that `contains` a text, or a span for its `release`, `cuda` or `cudnn`.
# calls:         the steps of each function that a job may call between the two
# finds_wheels:  the span of releases that find NVIDIA's wheels although they do not require them
# compiles:      true if it builds CUDA code on the host
# title:         its name in messages
# companions:    packages that are built for one build of it, and must change with it
# conda:         conda's `package` of it, and the request for a `gpu` build
# builds:        what a fix may install in its place, the newest first: the `install` requirement, its `cuda`, the span
#                of `python`, the `architectures` where they are fewer than its CUDA's, and its `package` if that is
#                not the framework's name. `any_cudnn` if pip would give it the newest cuDNN
# variants:      builds of one release for several CUDAs, at an `index` of their own; each has its span of releases

frameworks:
  tensorflow:
    title: TensorFlow
    distributions: [tensorflow-gpu, tensorflow, tf-nightly, tensorflow-cpu]
    cuda:
      - read: text
        path: &build_info tensorflow/python/platform/build_info.py
        pattern: "'cuda_version'[,:] '([0-9]+\\.[0-9]+)"
      - read: text
        path: &cuda_config tensorflow/include/third_party/gpus/cuda/cuda_config.h
        pattern: &tf_cuda 'define TF_CUDA_VERSION "(\d+\.\d+)'
      - read: text
        path: &bazels_cuda_config tensorflow/include/external/local_config_cuda/cuda/cuda/cuda_config.h
        pattern: *tf_cuda
    cudnn:
      - read: text
        path: tensorflow/include/third_party/gpus/cudnn/include/cudnn_version.h
        pattern: 'define CUDNN_MAJOR (\d+)\s+#define CUDNN_MINOR (\d+)\s+#define CUDNN_PATCHLEVEL (\d+)'
      - {read: metadata, pattern: &cudnn_requirement '^Requires-Dist: nvidia.cudnn.cu\d+[^;\n]*?[=>]=(\d+\.\d+(?:\.\d+)?)'}
      - {read: text, path: *build_info, pattern: "'cudnn_version'[,:] '([0-9.]+)"}
      - {read: text, path: *cuda_config, pattern: 'define TF_CUDNN_VERSION "(\d+)'}
    cudnn_from_table: true
    sonames:
      - {read: text, path: *bazels_cuda_config, pattern: &tf_sonames 'define TF_(CUDART|CUBLAS|CUFFT|CUSOLVER|CUSPARSE)_VERSION "([0-9.]+)"'}
      - {read: text, path: *cuda_config, pattern: *tf_sonames}
    architectures:
      - {read: code, path: "tensorflow/libtensorflow_framework.so.[0-9]"}
      - {read: text, path: *build_info, pattern: "'cuda_compute_capabilities'[,:] \\[(.*?)\\]"}
    cpu:
      - {read: text, path: *build_info, pattern: "is_cuda_build'?[,: =]+False"}
    other_gpus:
      - {read: text, path: *build_info, pattern: "is_rocm_build'?[,: =]+True"}
    gpu:
      - {read: text, path: "tensorflow*/python/platform/build_info.py", pattern: "is_cuda_build'?[,: =]+True"}
      - {read: metadata, pattern: '^Name: tensorflow.gpu'}
    else_cpu:
      - {read: metadata, pattern: '^Name: tensorflow.cpu'}
    import:
      - load: tensorflow/python/_pywrap_tensorflow_internal.so
      - {load: "tensorflow/libtensorflow_framework.so.[0-9]", may_open: [cudart]}
    use:
      - load: tensorflow/libtensorflow_framework.so.[0-9]
        opens: [cudart, cublas, cufft, cusolver, cusparse, cudnn]
    conda: {package: tensorflow, gpu: "tensorflow=*=cuda*"}
    builds:
      - install: "tensorflow[and-cuda]==2.22.*"
        cuda: "12.5"
        python: {from: "3.10"}
        architectures: sm_60 sm_70 sm_80 sm_89 sm_90 compute_90
        any_cudnn: true
      - {install: "tensorflow[and-cuda]==2.18.*", cuda: "12.5", python: {from: "3.9", to: "3.12"}, architectures: sm_60 sm_70 sm_80 sm_89 sm_90 compute_90}
      - {install: "tensorflow[and-cuda]==2.14.*", cuda: "11.8", python: {from: "3.9", to: "3.11"}}

  torch:
    title: torch
    distributions: [torch]
    cuda:
      - {read: text, path: torch/version.py, pattern: "^cuda\\b[^=\\n]*= *['\"]([0-9.]+)"}
      - {read: metadata, pattern: '^Version: .*\+cu(\d\d)(\d)\b'}
      - {read: needed, path: &torch_cuda torch/lib/libtorch_cuda.so, pattern: '^libcudart\.so\.(\d+)'}
    cudnn:
      - {read: metadata, pattern: *cudnn_requirement}
      - {read: name, path: "../../../conda-meta/pytorch-[0-9]*.json", pattern: 'cudnn([0-9.]+)_'}
      - {read: version, path: "torch/lib/libcudnn.so.[0-9]*"}
      - {read: needed, path: *torch_cuda, pattern: &cudnn_soname '^libcudnn\.so\.(\d+)'}
    architectures:
      - {read: code, path: *torch_cuda}
      - {read: listed, path: torch/lib/libtorch_python.so}
    cpu:
      - {read: text, path: torch/version.py, pattern: '^cuda\b[^=\n]*= *None'}
    other_gpus:
      - {read: text, path: torch/version.py, pattern: "^(?:hip|xpu)\\b[^=\\n]*= *['\"]\\d"}
      - {read: metadata, pattern: '^Version: .*\+(?:rocm|xpu)'}
    gpu:
      - {read: name, path: *torch_cuda}
      - {read: metadata, pattern: '^Requires-Dist: nvidia'}
    else_cpu:
      - {read: metadata, pattern: '^Version: .*\+cpu'}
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
      - load: *torch_cuda
      - load: torch/lib/libtorch_cuda_linalg.so
      # It opens this part before cuDNN does, which spares it what `opened_by_name` describes.
      - load: *torch_cuda
        if: {release: {from: 2.0.1}, cudnn: {from: "8.6", to: "8"}}
        may_open: [libcudnn_cnn_infer.so.8]
    companions: [torchvision, torchaudio]
    conda: {package: pytorch, gpu: "pytorch=*=*cuda*"}
    builds:
      - {install: "torch==2.14.*", cuda: "13.0", python: {from: "3.10"}, architectures: &from_turing sm_75 sm_80 sm_86 sm_90 sm_100 sm_120}
      - {install: "torch==2.10.*", cuda: "12.8", python: {from: "3.10", to: "3.14"}, architectures: &from_volta sm_70 sm_75 sm_80 sm_86 sm_90 sm_100 sm_120}
      - {install: "torch==2.8.*", cuda: "12.8", python: {from: "3.9", to: "3.13"}, architectures: *from_volta}
      - {install: "torch==2.7.*", cuda: "12.6", python: {from: "3.9", to: "3.13"}}
      - {install: "torch==2.4.*", cuda: "12.1", python: {from: "3.8", to: "3.12"}}
      - {install: torch==2.0.1, cuda: "11.7", python: {from: "3.8", to: "3.11"}}
    # Source: pytorch/pytorch, RELEASE.md; the table of releases in torch/cuda/__init__.py.
    index: https://download.pytorch.org/whl
    variants:
      - {cuda: "13.0", from: "2.9", to: "2.14", architectures: *from_turing}
      - {cuda: "12.8", from: "2.7", to: "2.11", architectures: *from_turing}
      - {cuda: "12.6", from: "2.6", to: "2.16"}
      - {cuda: "12.4", from: "2.4", to: "2.6"}
      - {cuda: "12.1", from: "2.1", to: "2.5"}
      - {cuda: "11.8", from: "2.0", to: "2.7", architectures: sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90}

  jax:
    title: JAX
    distributions: ['jax-cuda\d+-plugin', jaxlib]
    cuda:
      - {read: metadata, pattern: '^(?:Name: jax.cuda|Version: .*\+cuda)(\d\d)'}
    cudnn:
      - {read: metadata, pattern: *cudnn_requirement}
      - {read: metadata, pattern: '^Version: .*cudnn(\d)(\d+)'}
      # Before the version named its cuDNN. Source: jax-ml/jax#6517, and the build scripts of jaxlib 0.1.
      - {read: metadata, pattern: '^Version: .*\+cuda112$', means: "8.1"}
      - {read: metadata, pattern: '^Version: .*\+cuda11[01]$', means: "8.0"}
      - {read: text, path: "jax-[0-9]*.dist-info/METADATA", pattern: *cudnn_requirement}
    cudnn_from_table: true
    architectures:
      - {read: code, path: jax_cuda*_plugin/_prng.so}
    other_gpus:
      - {read: name, path: jax_plugins/xla_rocm*}
    gpu:
      - {read: name, path: jax_plugins/xla_cuda*}
      - {read: name, path: "../../../conda-meta/jaxlib-*-cuda*.json"}
    else_cpu:
      - {read: metadata, pattern: '^Name: jaxlib'}
    import: []
    use:
      - preload: [cudart, nvrtc, cublas, nccl, cupti, cusparse, cusolver, cufft, cudnn]
        if: {file: jax_plugins/xla_cuda*/__init__.py, contains: _load_nvidia_libraries}
      - load: jax_cuda*_plugin/_versions.so
        opens: &jax_needs [cudart, cudnn, cufft, cupti, cublas, cusparse, cusolver]
      - {load: jax_plugins/xla_cuda*/xla_cuda_plugin.so, opens: *jax_needs, may_open: [nccl]}
      # Before the plugins, CUDA was built into jaxlib.
      - load: jaxlib/xla_extension.so
        if: {file: jaxlib-*.dist-info/METADATA, contains: +cuda}
        opens: *jax_needs
    companions: [jax-cuda12-pjrt, jax-cuda13-pjrt]
    conda: {package: jaxlib, gpu: "jaxlib=*=cuda*"}
    builds:
      - {install: "jax[cuda13]", package: jax-cuda13-plugin, cuda: "13", python: {from: "3.11"}, any_cudnn: true}
      - {install: "jax[cuda12]", package: jax-cuda12-plugin, cuda: "12", python: {from: "3.9"}, any_cudnn: true}

  onnxruntime:
    title: ONNX Runtime
    distributions: [onnxruntime-gpu, onnxruntime]
    cuda:
      - {read: text, path: onnxruntime/capi/build_and_package_info.py, pattern: "cuda_version = '([0-9]+\\.[0-9]+)"}
      - {read: needed, path: &provider onnxruntime/capi/libonnxruntime_providers_cuda.so, pattern: '^libcu(?:dart|blas)\.so\.(\d+)'}
    cudnn:
      - {read: needed, path: *provider, pattern: *cudnn_soname}
      - {read: metadata, pattern: '^Requires-Dist: nvidia.cudnn.cu\d+[^;\n]*?[~=>]=(\d+)'}
    architectures:
      - {read: code, path: *provider}
    gpu:
      - {read: name, path: *provider}
      - {read: metadata, pattern: '^Name: onnxruntime.gpu'}
    else_cpu:
      - {read: metadata, pattern: '^Name: onnxruntime$'}
    import: []
    calls:
      onnxruntime.preload_dlls():
        - preload: [cublas, nvrtc, curand, cufft, cudart, cudnn]
          if: {file: onnxruntime/__init__.py, contains: def preload_dlls, cuda: {from: "12"}}
    use:
      - {load: onnxruntime/capi/libonnxruntime_providers_shared.so, global: true}
      - load: *provider
      # Earlier releases link both, so that they are loaded by now.
      - {load: *provider, if: {release: {from: "1.24"}}, opens: [cudnn, cufft]}
    conda: {package: onnxruntime, gpu: "onnxruntime=*=*cuda*"}
    builds:
      - install: "onnxruntime-gpu[cuda,cudnn]==1.32.*"
        package: onnxruntime-gpu
        cuda: "13.0"
        python: {from: "3.11"}
        architectures: sm_75 sm_80 sm_86 sm_89 sm_90a sm_120a
      - install: "onnxruntime-gpu[cuda,cudnn]==1.23.*"
        package: onnxruntime-gpu
        cuda: "12"
        python: {from: "3.10", to: "3.13"}
        architectures: sm_60 sm_70 sm_75 sm_80 sm_86 sm_90a compute_90
        any_cudnn: true
      - {install: onnxruntime-gpu==1.18.0, package: onnxruntime-gpu, cuda: "11.8", python: {from: "3.8", to: "3.12"}}

  ctranslate2:
    title: CTranslate2
    distributions: [ctranslate2]
    cuda:
      - {read: strings, path: &ctranslate2 ctranslate2.libs/libctranslate2*.so*, pattern: 'libcublas\.so\.(\d+)'}
    cudnn:
      - {read: name, path: ctranslate2.libs/libcudnn-*, pattern: '\.so\.([0-9.]+)'}
      - {read: needed, path: *ctranslate2, pattern: *cudnn_soname}
    architectures:
      - {read: code, path: *ctranslate2}
    gpu:
      - {read: code, path: *ctranslate2}
    else_cpu:
      - {read: needed, path: *ctranslate2}
    import:
      - load: ctranslate2/_ext.*.so
    use:
      - {load: *ctranslate2, opens: [cublas]}
    builds:
      - {install: ctranslate2>=4.9, cuda: "12", python: {from: "3.9"}, architectures: sm_53 sm_60 sm_70 sm_80 compute_86 sm_100 sm_120}
      - {install: ctranslate2<4, cuda: "11.8", python: {to: "3.12"}}

  cupy:
    title: CuPy
    distributions: ['cupy-cuda\w+', cupy]
    cuda:
      - {read: needed, path: cupy_backends/cuda/libs/cublas.*.so, pattern: '^libcublas\.so\.(\d+)'}
      - {read: metadata, pattern: '^Name: cupy.cuda(\d\d)'}
    cudnn:
      - {read: text, path: cupy/.data/_wheel.json, pattern: '"cudnn": \{"version": "([0-9.]+)'}
    architectures:
      - {read: code, path: cupy/cuda/thrust.*.so}
    gpu:
      - {read: metadata}
    # cuDNN is optional for CuPy, so it is not traced. From 14 on, CuPy finds NVIDIA's wheels by itself.
    finds_wheels: {from: "14"}
    import: []
    use:
      - preload: [nvrtc, nvjitlink, cublas, cufft, curand, cusparse, cusolver]
        if: {file: cupy/_environment.py, contains: pathfinder}
      - {load: cupy_backends/cuda/libs/nvrtc.*.so, opens: [nvrtc]}
      - load: cupy_backends/cuda/libs/cublas.*.so
      - load: cupy_backends/cuda/libs/curand.*.so
      - load: cupy_backends/cuda/libs/cusparse.*.so
      - load: cupy_backends/cuda/libs/cusolver.*.so
      - load: cupy/cuda/cufft.*.so
      # Recent releases no longer link these.
      - {load: cupy_backends/cuda/libs/cublas.*.so, if: {release: {from: "14"}}, opens: [cublas, curand, cusparse, cusolver]}
    conda: {package: cupy, gpu: cupy}
    builds:
      - {install: cupy-cuda13x, package: cupy-cuda13x, cuda: "13"}
      - {install: cupy-cuda12x, package: cupy-cuda12x, cuda: "12"}
      - {install: cupy-cuda11x, package: cupy-cuda11x, cuda: "11"}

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

# Names that a part opens when cuDNN loads it. Wheels, and systems with no -dev package, have no file of such a name.
# The part would do without, but from glibc 2.34 on, cuDNN's main library takes the error for its own and aborts.
# Source: the published wheels, run on glibc 2.31 and 2.36. 8.8 and later go on.
opened_by_name:
  - {by: libcudnn_cnn_infer.so.8, from: "8.5", to: "8.6", glibc: {from: "2.34"}, name: libcuda.so}
  - {by: libcudnn_cnn_infer.so.8, from: "8.7", to: "8.7", glibc: {from: "2.34"}, name: libnvrtc.so}
