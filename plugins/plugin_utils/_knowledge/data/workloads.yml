---
# The few lines of real work that each known package is asked to do. Any other GPU package is only imported.
# The packages run in this order, each in a process of its own, under its environment's Python: 3.7 or later.
#
# title:         its name in messages, if that is not the distribution's
# distributions: patterns for its names in site-packages. The first that is installed gives its name and version
# cpu_builds:    those of them that have only the CPU. For a framework, frameworks.yml tells that
# if_asked_for:  those of them that count only if no other package requires them
# modules:       what is imported first
# opens:         the components that it opens by name, and cannot use a GPU without
# shared:        code that runs before the first step
# steps:         each has a `name`, what it is `doing`, what it `does`, its `code`, and may have
#                  device:  `any` runs on a free GPU, or else on the CPU. `gpu` needs one, and `gpus` two or more
#                  cuda:    true if it needs NVIDIA's libraries, but no GPU
#                  c:       true if it builds a module in C
#                  private: true if it uses names that other releases may lack. It is then skipped, and does not fail
#
# A step fails by raising. It may set `says` to what it found. The steps of a package share their names, and also have
# `on_gpu`, the `newest_ptx` that the driver compiles, and these functions of _probes/programs/package.py: skip,
# fell_back, expect, convolution_inputs, expect_convolution, cudnn_version, cudnn_versions, build and build_with_nvcc.

torch:
  title: torch
  distributions: [torch]
  modules: [torch]
  steps:
    - name: load
      doing: loading NVIDIA's libraries
      does: loads
      cuda: true
      code: |
        import ctypes, glob, os, torch
        torch.backends.cudnn.version()  # raises if it is older than the build's
        for path in glob.glob(glob.escape(os.path.dirname(torch.__file__)) + "/lib/libtorch_cuda_linalg.so"):
            ctypes.CDLL(path)
        with open("/proc/self/maps") as maps:  # before 1.12, cuDNN was linked into torch
            says = cudnn_versions() if "libcudnn" in maps.read() else "its own cuDNN"
    - name: convolve
      doing: convolving
      does: convolves
      device: any
      code: |
        import torch
        if on_gpu:
            torch.cuda.init()  # raises with the reason, unlike is_available()
        device = "cuda" if on_gpu else "cpu"
        x, w, g = (torch.tensor(it, device=device, requires_grad=True) for it in convolution_inputs())
        if on_gpu and not torch.backends.cudnn.is_acceptable(x):
            raise RuntimeError("it would not use cuDNN")
        y = torch.nn.functional.conv2d(x, w)
        y.backward(g.detach())
        expect_convolution(*(it.flatten().tolist() for it in (y, x.grad, w.grad)))
    - name: train
      doing: training
      does: trains
      device: any
      code: |
        weights = torch.ones(2, 2, device=device, requires_grad=True)
        (weights @ weights).sum().backward()
        torch.optim.SGD([weights], lr=0.5).step()
        expect(weights.flatten().tolist(), [-1] * 4)
        if "numpy" in __import__("sys").modules:  # torch imports it if it can, and only warns if the two do not fit
            expect(weights.detach().cpu().numpy().ravel().tolist(), [-1] * 4)

tensorflow:
  title: TensorFlow
  distributions: [tensorflow, tensorflow-gpu, tf-nightly, tensorflow-cpu]
  modules: [tensorflow]
  steps:
    - name: load
      doing: loading NVIDIA's libraries
      does: loads
      cuda: true
      code: |
        import ctypes, glob, os, tensorflow as tf
        # With no GPU, TensorFlow opens no library. But its stubs use the same loader as its kernels do.
        stubs = ctypes.CDLL(min(glob.glob(glob.escape(os.path.dirname(tf.__file__)) + "/libtensorflow_framework.so.?")))
        if not hasattr(stubs, "cudnnGetVersion"):
            skip("this version loads cuDNN only on a GPU")
        stubs.cudnnGetVersion()
        says = cudnn_versions()
    - name: convolve
      doing: convolving
      does: convolves
      device: any
      code: |
        import tensorflow as tf
        if on_gpu and not tf.config.list_physical_devices("GPU"):
            fell_back("it lists no GPU")
        tf.config.set_soft_device_placement(False)
        device = "/GPU:0" if on_gpu else "/CPU:0"
        x, w, g = convolution_inputs()
        with tf.device(device), tf.GradientTape() as tape:
            x, w = tf.Variable(x), tf.Variable(w)
            y = tf.nn.conv2d(tf.transpose(x, (0, 2, 3, 1)), tf.transpose(w, (2, 3, 1, 0)), 1, "VALID")
            y = tf.transpose(y, (0, 3, 1, 2))
        results = [y, *tape.gradient(y, [x, w], tf.constant(g))]
        if on_gpu and not all("GPU" in it.device for it in results):
            fell_back(y.device)
        expect_convolution(*(it.numpy().ravel().tolist() for it in results))
    - name: compile
      doing: compiling with XLA
      does: compiles with XLA
      device: any
      code: |
        import math
        option = "experimental_compile" if tf.__version__.startswith("2.4.") else "jit_compile"
        with tf.device(device):  # an arctangent takes libdevice and ptxas
            angles = tf.function(lambda x: tf.math.atan(x), **{option: True})(tf.constant([-2.0, 0.5]))
        expect(angles.numpy().tolist(), [math.atan(-2.0), math.atan(0.5)])
    - name: train
      doing: training with Keras
      does: trains with Keras
      device: any
      code: |
        tf.config.set_soft_device_placement(True)
        model = tf.keras.Sequential([tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")])
        model.compile(tf.keras.optimizers.SGD(0.25), "mse")
        model.train_on_batch(tf.constant([[1.0]]), tf.constant([[3.0]]))
        expect(model.get_weights()[0].ravel().tolist(), [2])

jax:
  title: JAX
  distributions: [jax, jaxlib, 'jax-cuda\d+-(plugin|pjrt)']
  modules: [jax]
  steps:
    - name: load
      doing: loading its CUDA plugin
      does: loads
      private: true
      cuda: true
      code: |
        import ctypes, glob, importlib, importlib.util, os, jaxlib
        majors = [it for it in (13, 12, 11) if importlib.util.find_spec(f"jax_cuda{it}_plugin")]
        if importlib.util.find_spec("jax_plugins"):  # the plugin's other half cannot start without it
            majors += [it for it in (13, 12, 11) if importlib.util.find_spec(f"jax_plugins.xla_cuda{it}")]
        if majors:
            plugin = importlib.import_module(f"jax_plugins.xla_cuda{majors[0]}")
            getattr(plugin, "_load_nvidia_libraries", lambda: None)()
            versions = importlib.import_module(f"jax_cuda{majors[0]}_plugin._versions")
            ctypes.CDLL(os.path.dirname(plugin.__file__) + "/xla_cuda_plugin.so")
            if importlib.util.find_spec("jaxlib.plugin_support"):
                if importlib.import_module("jaxlib.plugin_support").import_from_plugin("cuda", "_solver") is None:
                    raise RuntimeError(f"jaxlib {jaxlib.__version__} ignores jax-cuda{majors[0]}-plugin")
        elif glob.glob(glob.escape(os.path.dirname(jaxlib.__file__)) + "/cuda/_versions.so"):
            versions = importlib.import_module("jaxlib.cuda._versions")
        else:
            skip("this version loads cuDNN only on a GPU")
        for name in ("cufft", "cusolver", "cusparse"):
            getattr(versions, name + "_get_version")()
        loaded, built = versions.cudnn_get_version(), versions.cudnn_build_version()
        says = cudnn_versions()
        if loaded // 100 < built // 100:  # XLA makes this comparison once it has a GPU
            raise RuntimeError(f"Loaded runtime {says} but source was compiled with: {cudnn_version(built)}")
    - name: convolve
      doing: convolving
      does: convolves
      device: any
      code: |
        import jax, numpy
        device = jax.devices("gpu" if on_gpu else "cpu")[0]
        x, w, g = jax.device_put([numpy.array(it, "float32") for it in convolution_inputs()], device)
        y, backward = jax.vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), x, w)
        expect_convolution(*(it.ravel().tolist() for it in (y, *backward(g))))
    - name: compile
      doing: compiling with XLA
      does: compiles with XLA
      device: any
      code: |
        import math, jax.numpy, jax.scipy.special
        angles = jax.jit(jax.numpy.arctan)(jax.device_put(numpy.array([-2.0, 0.5], "float32"), device))
        expect(angles.tolist(), [math.atan(-2.0), math.atan(0.5)])

onnxruntime:
  title: ONNX Runtime
  distributions: [onnxruntime-gpu, onnxruntime]
  modules: [onnxruntime]
  steps:
    - name: load
      doing: loading its CUDA provider
      does: loads its CUDA provider
      cuda: true
      code: |
        import onnxruntime
        if hasattr(onnxruntime, "preload_dlls"):  # the audit warns if a job needs this call
            onnxruntime.preload_dlls()
        if [int(part) for part in onnxruntime.__version__.split(".")[:2]] < [1, 23]:
            skip("this version loads it only on a GPU")  # 1.20 and 1.21 crash where there is no driver
        try:
            onnxruntime.InferenceSession(onnx_convolution, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
        finally:
            with open("/proc/self/maps") as maps:
                if "libonnxruntime_providers_cuda" not in maps.read():
                    raise RuntimeError("the CUDA provider did not load")
    - name: convolve
      doing: convolving
      does: convolves
      device: any
      code: |
        import numpy, onnxruntime
        provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
        session = onnxruntime.InferenceSession(onnx_convolution, providers=[provider])
        session.disable_fallback()
        if session.get_providers()[0] != provider:
            fell_back("the CUDA provider did not load")
        inputs = {name: numpy.array(it, "float32") for name, it in zip("xw", convolution_inputs())}
        expect_convolution(session.run(None, inputs)[0].ravel().tolist())
  # A model of one Conv node, encoded by hand since the onnx package may be absent. The numbers are onnx.proto's.
  shared: |
    def field(number, *content):
        return bytes([number << 3 | 2, len(b"".join(content))]) + b"".join(content)  # every length is below 128

    x, w, y = (field(1, name) + field(2, field(1, b"\x08\x01")) for name in (b"x", b"w", b"y"))  # tensors of floats
    node = field(1, field(1, b"x"), field(1, b"w"), field(2, b"y"), field(4, b"Conv"))
    graph = field(7, node, field(2, b"check"), field(11, x), field(11, w), field(12, y))
    onnx_convolution = b"\x08\x07" + graph + field(8, b"\x10\x0b")  # format 7, operator set 11

ctranslate2:
  title: CTranslate2
  distributions: [ctranslate2]
  modules: [ctranslate2]
  steps:
    - name: encode
      doing: running a small encoder
      does: runs a small encoder
      private: true
      device: any
      code: |
        import os, ctranslate2, numpy
        from ctranslate2 import specs
        spec = specs.TransformerEncoderModelSpec(specs.TransformerEncoderSpec(1, 1))
        encoder, layer = spec.encoder, spec.encoder.layer[0]
        encoder.scale_embeddings = False
        encoder.embeddings[0].weight = numpy.array([[1, 3] * 4] * 4, "float32")
        encoder.position_encodings.encodings = numpy.zeros((4, 8), "float32")
        for norm in (encoder.layer_norm, layer.self_attention.layer_norm, layer.ffn.layer_norm):
            norm.gamma, norm.beta = numpy.ones(8, "float32"), numpy.zeros(8, "float32")
        for linear, rows in zip([*layer.self_attention.linear, layer.ffn.linear_0, layer.ffn.linear_1], (24, 8, 8, 8)):
            linear.weight = numpy.ones((rows, 8), "float32")
        spec.register_vocabulary(["<unk>", "<s>", "</s>", "a"])
        spec.validate()
        os.mkdir("model")
        spec.save("model")
        model = ctranslate2.Encoder("model", device="cuda" if on_gpu else "cpu", compute_type="float32")
        states = model.forward_batch([["a"]]).last_hidden_state
        states = states.to_device(ctranslate2.Device.cpu) if on_gpu else states
        expect(numpy.array(states).ravel().tolist(), [-1, 1] * 4)

cupy:
  title: CuPy
  distributions: ['cupy-cuda\w+', cupy]
  modules: [cupy]
  steps:
    - name: load
      doing: loading NVIDIA's libraries
      does: loads NVIDIA's libraries
      cuda: true
      code: |
        from cupy.cuda import cublas, cufft, curand, cusolver, cusparse
        import sys
        if "nvmath" in sys.modules:  # whose bindings open each library only once they have found the driver
            from cuda import pathfinder
            for name in ("cublas", "cufft", "curand", "cusolver", "cusparse"):
                pathfinder.load_nvidia_dynamic_lib(name)
    - name: compile
      doing: compiling a kernel with NVRTC
      does: compiles a kernel with NVRTC
      cuda: true
      code: |
        from cupy.cuda import nvrtc
        nvrtc.compileProgram(nvrtc.createProgram("__global__ void kernel() {}", "trial.cu", [], []), [])
    - name: convolve
      doing: convolving
      does: convolves
      device: gpu
      code: |
        import itertools, cupy
        x, w, g = (cupy.array(it, "float32") for it in convolution_inputs())
        y, dx, dw = (cupy.zeros_like(it) for it in (g, x, w))
        for down, across in itertools.product(range(3), repeat=2):  # it has no layers, so this is a sum of products
            window = (..., slice(down, down + 6), slice(across, across + 6))
            y += cupy.einsum("nchw,kc->nkhw", x[window], w[..., down, across])
            dx[window] += cupy.einsum("nkhw,kc->nchw", g, w[..., down, across])
            dw[..., down, across] = cupy.einsum("nchw,nkhw->kc", x[window], g)
        expect_convolution(*(it.ravel().tolist() for it in (y, dx, dw)))

paddle:
  title: Paddle
  distributions: [paddlepaddle-gpu, paddlepaddle]
  cpu_builds: [paddlepaddle]
  modules: [paddle]
  opens: [cudnn, cublas]
  steps:
    - name: convolve
      doing: convolving
      does: convolves
      device: any
      code: |
        import paddle
        paddle.set_device("gpu:0" if on_gpu else "cpu")
        x, w, g = (paddle.to_tensor(it, stop_gradient=False) for it in convolution_inputs())
        y = paddle.nn.functional.conv2d(x, w)
        if on_gpu and not y.place.is_gpu_place():
            fell_back(y.place)
        expect_convolution(*(it.numpy().ravel().tolist() for it in (y, *paddle.grad(y, [x, w], g))))

xgboost:
  title: XGBoost
  distributions: [xgboost, 'xgboost-cu\d+', xgboost-cpu]
  cpu_builds: [xgboost-cpu]
  modules: [xgboost]
  steps:
    - name: train
      doing: training
      does: trains
      device: any
      code: |
        import json, numpy, xgboost
        if on_gpu and not getattr(xgboost, "build_info", dict)().get("USE_CUDA"):
            skip("this build does not say that it has CUDA")
        options = {"eta": 1, "lambda": 0, "min_child_weight": 0, "tree_method": "hist"}
        if on_gpu:
            options.update({"tree_method": "gpu_hist"} if xgboost.__version__.startswith("1.") else {"device": "cuda"})
        data = xgboost.DMatrix(numpy.array([[0.0], [1.0]]), label=[1, 3])
        booster = xgboost.train(options, data, 1)
        used = json.loads(booster.save_config())["learner"]["generic_param"].get("device", "cuda")
        if on_gpu and not used.startswith("cuda"):
            fell_back("it found no GPU that it can use")
        expect(booster.predict(data).tolist(), [1, 3])

numba:
  distributions: [numba-cuda, numba]
  if_asked_for: [numba]
  modules: [numba, numba.cuda]
  shared: |
    from numba import cuda, float32

    def double(x):
        x[cuda.grid(1)] *= 2

    def require_nvvm():
        if "numba_cuda" not in cuda.__file__ and not cuda.cudadrv.nvvm.is_available():
            skip("it finds no CUDA toolkit, and so serves only the CPU")
  steps:
    - name: jit
      doing: compiling for the CPU
      does: compiles for the CPU
      code: |
        import numba
        expect([numba.njit(lambda x: x * 2)(3.0)], [6])
    - name: compile
      doing: compiling a kernel with NVVM
      does: compiles a kernel with NVVM
      cuda: true
      code: |
        import importlib.util, re
        require_nvvm()
        ptx, _ = cuda.compile_ptx(double, (float32[::1],), cc=(7, 5))
        version = re.search(r"\.version (\d+\.\d+)", ptx)[1]
        has_own_linker = "numba_cuda" in cuda.__file__ and importlib.util.find_spec("cuda.core")  # through nvJitLink
        if newest_ptx and not has_own_linker and [*map(int, version.split("."))] > [*map(int, newest_ptx.split("."))]:
            raise RuntimeError(f"NVVM writes an unsupported PTX version, {version}; the driver takes {newest_ptx}")
    - name: launch
      doing: running a kernel
      does: runs a kernel
      device: gpu
      code: |
        import numpy
        require_nvvm()
        numbers = cuda.to_device(numpy.array([1, 2], "float32"))
        cuda.jit(double)[1, 2](numbers)
        expect(numbers.copy_to_host().tolist(), [2, 4])

triton:
  title: Triton
  distributions: [triton, pytorch-triton]
  modules: [triton]
  shared: |
    import triton, triton.language as tl

    def double(x):
        places = x + tl.arange(0, 2)
        tl.store(places, tl.load(places) * 2)
  steps:
    - name: compile
      doing: compiling a kernel
      does: compiles a kernel
      private: true
      code: |
        if int(triton.__version__.split(".")[0]) < 3:
            skip("this version compiles only on a GPU")
        from triton.backends.compiler import GPUTarget
        signature = {0: "*fp32"} if triton.__version__.startswith(("3.0.", "3.1.")) else {"x": "*fp32"}
        triton.compile(triton.compiler.ASTSource(triton.jit(double), signature), target=GPUTarget("cuda", 80, 32))
    - name: build
      doing: building a launcher in C
      does: builds a launcher in C
      c: true
      code: |
        import os, shutil, sysconfig
        compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
        if not compiler:
            raise RuntimeError("Failed to find C compiler")
        include = sysconfig.get_paths("posix_prefix")["include"]
        build([compiler, "-fPIC", "-I" + include], "trial.c", "#include <Python.h>\nint launcher;\n")
    - name: launch
      doing: running a kernel
      does: runs a kernel
      device: gpu
      c: true
      code: |
        import importlib.util
        if not importlib.util.find_spec("torch"):
            skip("it takes its memory from torch, which is not installed")
        import torch
        if not torch.version.cuda:
            skip("it takes its memory from torch, which is built for the CPU")
        if torch.cuda.get_device_capability() < (7, 0):
            skip("Triton does not support this GPU, and torch runs without it")
        numbers = torch.tensor([1.0, 2.0], device="cuda")
        triton.jit(double)[(1,)](numbers)
        expect(numbers.tolist(), [2, 4])

bitsandbytes:
  title: bitsandbytes
  distributions: [bitsandbytes]
  modules: [bitsandbytes]
  steps:
    - name: load
      doing: loading its library for torch's CUDA
      does: loads its library for torch's CUDA
      private: true
      cuda: true
      code: |
        import ctypes, types, torch
        from bitsandbytes import cextension
        # With no GPU it takes its CPU library, so this asks which one it would take on a GPU.
        cuda = tuple(map(int, torch.version.cuda.split(".")[:2]))
        specs = types.SimpleNamespace(cuda_version_tuple=cuda, cuda_version_string="%d%d" % cuda, has_cublaslt=True)
        ctypes.CDLL(str(cextension.get_cuda_bnb_library_path(specs)))
    - name: quantize
      doing: quantizing
      does: quantizes
      device: any
      code: |
        import torch
        from bitsandbytes import functional
        numbers = torch.linspace(-1, 1, 4096, device="cuda" if on_gpu else "cpu")
        expect(functional.dequantize_blockwise(*functional.quantize_blockwise(numbers)).tolist(), numbers.tolist(), 0.05)

flashinfer:
  title: FlashInfer
  distributions: [flashinfer-python, flashinfer, flashinfer-jit-cache, flashinfer-cubin]
  modules: [flashinfer]
  steps:
    - name: build
      doing: compiling with nvcc
      does: compiles with nvcc
      cuda: true
      code: |
        import importlib.util, os, shutil
        if importlib.util.find_spec("flashinfer_jit_cache"):
            skip("flashinfer-jit-cache has its kernels compiled")
        nvcc = shutil.which("nvcc")
        home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
        home = home or (os.path.dirname(os.path.dirname(nvcc)) if nvcc else "/usr/local/cuda")
        if not os.path.exists(home + "/bin/nvcc"):
            skip(f"there is no nvcc in {home}")  # the audit judges whether anything needs it
        build_with_nvcc(home, ["cuda_runtime.h", "cuda_bf16.h"], ["cudart", "cuda"])
    - name: normalize
      doing: normalizing
      does: normalizes
      device: gpu
      code: |
        import importlib.util, flashinfer, torch
        if not importlib.util.find_spec("flashinfer_jit_cache"):
            skip("it would first compile for minutes")
        ones = torch.ones(1, 128, dtype=torch.half, device="cuda")
        expect(flashinfer.norm.rmsnorm(ones * 3, ones[0]).flatten().tolist(), [1] * 128)

transformer-engine:
  title: Transformer Engine
  distributions: [transformer-engine, 'transformer-engine-(cu\d+|torch|jax)']
  modules: [transformer_engine]
  steps:
    - name: multiply
      doing: multiplying
      does: multiplies
      device: gpu
      code: |
        import sys
        if "transformer_engine.pytorch" not in sys.modules:
            skip("its part for torch is not installed")
        import torch
        layer = sys.modules["transformer_engine.pytorch"].Linear(16, 16, bias=False, init_method=torch.nn.init.ones_)
        expect(layer(torch.ones(16, 16, device="cuda")).flatten().tolist(), [16] * 256)

deepspeed:
  title: DeepSpeed
  distributions: [deepspeed]
  modules: [deepspeed]
  steps:
    - name: build
      doing: compiling with nvcc
      does: compiles with nvcc
      cuda: true
      private: true
      code: |
        import os
        from torch.utils import cpp_extension
        home = cpp_extension._find_cuda_home()
        if not (home and os.path.exists(home + "/bin/nvcc")):
            skip("it finds no nvcc")  # the audit warns of that, since a build of DeepSpeed may have its ops compiled
        headers = ["cuda_runtime.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h", "curand_kernel.h"]
        build_with_nvcc(home, headers, ["cudart", "cublas", "curand"])
    - name: multiply
      doing: multiplying
      does: multiplies
      device: gpu
      code: |
        import torch
        from deepspeed.accelerator import get_accelerator
        if get_accelerator().device_name() != "cuda":
            fell_back(f"its accelerator is {get_accelerator().device_name()}")
        expect((torch.ones(2, device=get_accelerator().device_name(0)) * 2).tolist(), [2, 2])

torchcodec:
  distributions: [torchcodec]
  if_asked_for: [torchcodec]
  modules: [torchcodec]
  steps:
    - name: decode
      doing: decoding with FFmpeg
      does: decodes with FFmpeg
      private: true
      code: |
        import wave, torchcodec.decoders
        with wave.open("sound.wav", "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(b"\x00\x40" * 80)
        expect(torchcodec.decoders.AudioDecoder("sound.wav").get_all_samples().data.flatten().tolist(), [0.5] * 80)

# This is no Python package. It runs once for each copy of NCCL that a framework loads, whose path is `library`.
nccl:
  title: NCCL
  distributions: []
  modules: []
  steps:
    - name: all-reduce
      doing: summing
      does: sums
      device: gpus
      code: |
        import os
        from ctypes import CDLL, byref, c_char_p, c_float, c_int, c_size_t, c_void_p
        os.environ.setdefault("NCCL_DEBUG", "WARN")
        driver, nccl = CDLL("libcuda.so.1"), CDLL(library)
        nccl.ncclGetErrorString.restype = c_char_p

        def call(name, *arguments):
            status = getattr(nccl if name.startswith("nccl") else driver, name)(*arguments)
            if status:
                says = nccl.ncclGetErrorString(status).decode() if name.startswith("nccl") else f"status {status}"
                raise RuntimeError(f"{name}: {says}")

        count, length, size = len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")), 1 << 16, c_size_t(1 << 18)
        communicators, places = (c_void_p * count)(), []
        call("cuInit", 0)
        call("ncclCommInitAll", communicators, count, None)
        for rank in range(count):
            device, context, memory = c_int(), c_void_p(), c_void_p()
            call("cuDeviceGet", byref(device), rank)
            call("cuDevicePrimaryCtxRetain", byref(context), device)
            call("cuCtxSetCurrent", context)
            call("cuMemAlloc_v2", byref(memory), size)
            call("cuMemcpyHtoD_v2", memory, (c_float * length)(*(rank + 1 + it % 7 for it in range(length))), size)
            places.append((context, memory))
        call("ncclGroupStart")
        for communicator, (_, memory) in zip(communicators, places):
            call("ncclAllReduce", memory, memory, c_size_t(length), 7, 0, c_void_p(communicator), None)  # float, sum
        call("ncclGroupEnd")
        for context, memory in places:
            sums = (c_float * length)()
            call("cuCtxSetCurrent", context)
            call("cuCtxSynchronize")
            call("cuMemcpyDtoH_v2", sums, memory, size)
            expect(sums, (sum(rank + 1 + it % 7 for rank in range(count)) for it in range(length)))
