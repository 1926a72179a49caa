---
# What each release of a framework is built with, for those that are named in gpu_frameworks and not installed yet.
# An installed one is read from its own files.
#
# aliases:  other names that people type
# uses:     the components that it loads, besides cuDNN
# releases: `from` and `to` are versions and `python` is the range that has wheels. `builds` gives the cuDNN for each
#           CUDA; the first is the build that pip installs by default.

# Sources: tensorflow/docs, site/en/install/source.md; the wheels.
tensorflow:
  aliases: [tf, tensorflow-gpu]
  uses: [cudart, cublas, cufft, cusolver, cusparse, curand]
  releases:
    - {from: "2.4", to: "2.4", python: ["3.6", "3.8"], builds: {"11.0": "8.0"}}
    - {from: "2.5", to: "2.6", python: ["3.6", "3.9"], builds: {"11.2": "8.1"}}
    - {from: "2.7", to: "2.7", python: ["3.7", "3.9"], builds: {"11.2": "8.1"}}
    - {from: "2.8", to: "2.11", python: ["3.7", "3.10"], builds: {"11.2": "8.1"}}
    - {from: "2.12", to: "2.13", python: ["3.8", "3.11"], builds: {"11.8": "8.6"}}
    - {from: "2.14", to: "2.14", python: ["3.9", "3.11"], builds: {"11.8": "8.7"}}
    - {from: "2.15", to: "2.15", python: ["3.9", "3.11"], builds: {"12.2": "8.9"}}
    - {from: "2.16", to: "2.17", python: ["3.9", "3.12"], builds: {"12.3": "8.9"}}
    - {from: "2.18", to: "2.19", python: ["3.9", "3.12"], builds: {"12.5": "9.3"}}
    - {from: "2.20", to: "2.20", python: ["3.9", "3.13"], builds: {"12.5": "9.3"}}
    - {from: "2.21", to: "2.21", python: ["3.10", "3.13"], builds: {"12.5": "9.3"}}

# Sources: pytorch/pytorch, RELEASE.md; the default builds and the Pythons from the wheels' metadata.
torch:
  aliases: [pytorch]
  uses: [cudart, cublas, cufft, cusolver, cusparse, curand, cupti, nvrtc, nccl]
  releases:
    - {from: "1.13", to: "1.13", python: ["3.7", "3.11"], builds: {"11.7": "8.5"}}
    - {from: "2.0", to: "2.0", python: ["3.8", "3.11"], builds: {"11.7": "8.5", "11.8": "8.7"}}
    - {from: "2.1", to: "2.1", python: ["3.8", "3.11"], builds: {"12.1": "8.9", "11.8": "8.7"}}
    - {from: "2.2", to: "2.3", python: ["3.8", "3.12"], builds: {"12.1": "8.9", "11.8": "8.7"}}
    - {from: "2.4", to: "2.4", python: ["3.8", "3.12"], builds: {"12.1": "9.1", "12.4": "9.1", "11.8": "9.1"}}
    - {from: "2.5", to: "2.5", python: ["3.9", "3.13"], builds: {"12.4": "9.1", "12.1": "9.1", "11.8": "9.1"}}
    - {from: "2.6", to: "2.6", python: ["3.9", "3.13"], builds: {"12.4": "9.1", "12.6": "9.5", "11.8": "9.1"}}
    - {from: "2.7", to: "2.7", python: ["3.9", "3.13"], builds: {"12.6": "9.5", "12.8": "9.7", "11.8": "9.1"}}
    - {from: "2.8", to: "2.8", python: ["3.9", "3.13"], builds: {"12.8": "9.10", "12.6": "9.10", "12.9": "9.10"}}
    - {from: "2.9", to: "2.9", python: ["3.10", "3.14"], builds: {"12.8": "9.10", "12.6": "9.10", "13.0": "9.13"}}
    - {from: "2.10", to: "2.10", python: ["3.10", "3.14"], builds: {"12.8": "9.10", "12.6": "9.10", "13.0": "9.15"}}
    - {from: "2.11", to: "2.11", python: ["3.10", "3.14"], builds: {"13.0": "9.19", "12.6": "9.10"}}
    - {from: "2.12", to: "2.13", python: ["3.10", "3.14"], builds: {"13.0": "9.20", "12.6": "9.10"}}
    - {from: "2.14", to: "2.14", python: ["3.10", "3.14"], builds: {"13.0": "9.24", "12.6": "9.10"}}

# Sources: jax-ml/jax, CHANGELOG.md; the wheels of jax-cuda12-plugin. These are JAX's stated floors.
jax:
  aliases: [jaxlib]
  uses: [cudart, cublas, cufft, cusolver, cusparse, cupti, nvrtc, nccl]
  releases:
    - {from: 0.4.22, to: 0.4.28, python: ["3.9", "3.12"], builds: {"12": "8.9"}}
    - {from: 0.4.31, to: 0.4.33, python: ["3.10", "3.12"], builds: {"12": "9.1"}}
    - {from: 0.4.34, to: "0.5", python: ["3.10", "3.13"], builds: {"12": "9.1"}}
    - {from: "0.6", to: "0.6", python: ["3.10", "3.13"], builds: {"12": "9.8"}}
    - {from: "0.7", to: "0.9", python: ["3.11", "3.14"], builds: {"12": "9.8"}}

# Sources: onnxruntime.ai, "CUDA Execution Provider"; the wheels. Any minor of the cuDNN major serves.
onnxruntime:
  aliases: [onnxruntime-gpu, ort]
  uses: [cudart, cublas, cufft, curand]
  releases:
    - {from: "1.12", to: "1.14", python: ["3.7", "3.10"], builds: {"11": "8"}}
    - {from: "1.15", to: "1.16", python: ["3.8", "3.11"], builds: {"11.8": "8"}}
    - {from: "1.17", to: 1.18.0, python: ["3.8", "3.12"], builds: {"11.8": "8", "12": "8"}}
    - {from: 1.18.1, to: 1.18.1, python: ["3.8", "3.12"], builds: {"11.8": "8", "12": "9"}}
    - {from: "1.19", to: "1.19", python: ["3.8", "3.12"], builds: {"12": "9", "11.8": "8"}}
    - {from: "1.20", to: "1.23", python: ["3.10", "3.13"], builds: {"12": "9"}}
    - {from: "1.24", to: "1.26", python: ["3.11", "3.14"], builds: {"12": "9"}}
    - {from: "1.27", to: "1.27", python: ["3.11", "3.14"], builds: {"13": "9"}}

# Sources: SYSTRAN/faster-whisper#885; the wheels.
ctranslate2:
  aliases: []
  uses: [cublas]
  releases:
    - {from: "3.19", to: "3.24", python: ["3.8", "3.12"], builds: {"11": "8"}}
    - {from: "4.0", to: "4.4", python: ["3.8", "3.12"], builds: {"12": "8"}}
    - {from: "4.5", to: "4.5", python: ["3.8", "3.12"], builds: {"12": "9.1"}}
