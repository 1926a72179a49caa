---
# What the wheels on the package index do not tell: builds that are published elsewhere, and the CUDA or the cuDNN
# minor of older releases. `make tables` joins these rows with what it reads. `builds` gives the cuDNN for each CUDA.

tensorflow:
  source: tensorflow/docs
  releases:  # site/en/install/source.md
    - {from: "2.4", to: "2.4", builds: {"11.0": "8.0"}}
    - {from: "2.5", to: "2.11", builds: {"11.2": "8.1"}}
    - {from: "2.12", to: "2.13", builds: {"11.8": "8.6"}}

torch:
  source: RELEASE.md
  releases:
    - {from: "2.0", to: "2.3", builds: {"11.8": "8.7"}}
    - {from: "2.4", to: "2.5", builds: {"12.1": "9.1", "12.4": "9.1", "11.8": "9.1"}}
    - {from: "2.6", to: "2.6", builds: {"12.6": "9.5", "11.8": "9.1"}}
    - {from: "2.7", to: "2.7", builds: {"12.8": "9.7", "11.8": "9.1"}}
    - {from: "2.8", to: "2.8", builds: {"12.6": "9.10", "12.9": "9.10"}}
    - {from: "2.9", to: "2.9", builds: {"12.6": "9.10", "13.0": "9.13"}}
    - {from: "2.10", to: "2.10", builds: {"12.6": "9.10", "13.0": "9.15"}}
    - {from: "2.11", to: "2.14", builds: {"12.6": "9.10"}}

onnxruntime:
  source: onnxruntime.ai
  releases:  # "CUDA Execution Provider". Any minor of the cuDNN major serves.
    - {from: "1.12", to: "1.14", builds: {"11": "8"}}
    - {from: "1.15", to: "1.16", builds: {"11.8": "8"}}
    - {from: "1.17", to: 1.18.0, builds: {"11.8": "8", "12": "8"}}
    - {from: 1.18.1, to: 1.18.1, builds: {"11.8": "8", "12": "9"}}
    - {from: "1.19", to: "1.19", builds: {"12": "9", "11.8": "8"}}
    - {from: "1.20", to: "1.20", builds: {"12": "9"}}
