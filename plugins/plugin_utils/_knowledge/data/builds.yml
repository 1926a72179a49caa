---
# What each release of a framework is built with, for those that are named in gpu_frameworks and not installed yet.
# An installed one is read from its own files. `make tables` writes the releases, and keeps the rest as it is.
#
# aliases:  other names that people type
# uses:     the components that it needs, besides cuDNN
# releases: `from` and `to` are versions and `python` is the range that has wheels. `builds` gives the cuDNN for each
#           CUDA, or null for none; the first is the build that pip installs by default. `source` is the `wheel` or a
#           document named in tools/documented.yml, and `date` is that of the row's last release.

tensorflow:
  aliases: [tf, tensorflow-gpu]
  uses: [cudart, cublas, cufft, cusolver, cusparse, curand, ptxas]
  releases:
    - {from: 2.4.0, to: "2.4", python: ["3.6", "3.8"], builds: {"11.0": "8.0"}, source: tensorflow/docs, date: "2021-11-01"}
    - {from: 2.5.0, to: 2.5.2, python: ["3.6", "3.9"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2021-11-01"}
    - {from: 2.5.3, to: "2.5", python: ["3.7", "3.9"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2022-02-02"}
    - {from: 2.6.0, to: 2.6.2, python: ["3.6", "3.9"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2021-11-04"}
    - {from: 2.6.3, to: "2.7", python: ["3.7", "3.9"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2022-09-02"}
    - {from: 2.8.0, to: 2.11.0, python: ["3.7", "3.10"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2022-11-18"}
    - {from: 2.11.1, to: "2.11", python: ["3.8", "3.10"], builds: {"11.2": "8.1"}, source: tensorflow/docs, date: "2023-03-20"}
    - {from: 2.12.0, to: "2.13", python: ["3.8", "3.11"], builds: {"11.8": "8.6"}, source: tensorflow/docs, date: "2023-09-26"}
    - {from: 2.14.0, to: "2.14", python: ["3.9", "3.11"], builds: {"11.8": "8.7"}, source: wheel, date: "2023-11-14"}
    - {from: 2.15.0, to: "2.15", python: ["3.9", "3.11"], builds: {"12.2": "8.9"}, source: wheel, date: "2024-03-08"}
    - {from: 2.16.1, to: "2.17", python: ["3.9", "3.12"], builds: {"12.3": "8.9"}, source: wheel, date: "2024-10-24"}
    - {from: 2.18.0, to: "2.19", python: ["3.9", "3.12"], builds: {"12.5": "9.3"}, source: wheel, date: "2025-08-13"}
    - {from: 2.20.0, to: "2.20", python: ["3.9", "3.13"], builds: {"12.5": "9.3"}, source: wheel, date: "2025-08-13"}
    - {from: 2.21.0, to: "2.21", python: ["3.10", "3.13"], builds: {"12.5": "9.3"}, source: wheel, date: "2026-03-06"}
    - {from: 2.22.0, to: "2.22", python: ["3.10", "3.14"], builds: {"12.5": "9.10"}, source: wheel, date: "2026-12-22"}

torch:
  aliases: [pytorch]
  uses: [cudart, cublas, cufft, cusolver, cusparse, curand, cupti, nvrtc, nccl]
  releases:
    - {from: 1.13.0, to: "1.13", python: ["3.7", "3.11"], builds: {"11.7": "8.5"}, source: wheel, date: "2022-12-15"}
    - {from: 2.0.0, to: "2.0", python: ["3.8", "3.11"], builds: {"11.7": "8.5", "11.8": "8.7"}, source: wheel + RELEASE.md, date: "2023-05-08"}
    - {from: 2.1.0, to: "2.1", python: ["3.8", "3.11"], builds: {"12.1": "8.9", "11.8": "8.7"}, source: wheel + RELEASE.md, date: "2023-12-14"}
    - {from: 2.2.0, to: "2.3", python: ["3.8", "3.12"], builds: {"12.1": "8.9", "11.8": "8.7"}, source: wheel + RELEASE.md, date: "2024-06-05"}
    - {from: 2.4.0, to: "2.4", python: ["3.8", "3.12"], builds: {"12.1": "9.1", "12.4": "9.1", "11.8": "9.1"}, source: wheel + RELEASE.md, date: "2024-09-04"}
    - {from: 2.5.0, to: "2.5", python: ["3.9", "3.13"], builds: {"12.4": "9.1", "12.1": "9.1", "11.8": "9.1"}, source: wheel + RELEASE.md, date: "2024-10-29"}
    - {from: 2.6.0, to: "2.6", python: ["3.9", "3.13"], builds: {"12.4": "9.1", "12.6": "9.5", "11.8": "9.1"}, source: wheel + RELEASE.md, date: "2025-01-29"}
    - {from: 2.7.0, to: "2.7", python: ["3.9", "3.13"], builds: {"12.6": "9.5", "12.8": "9.7", "11.8": "9.1"}, source: wheel + RELEASE.md, date: "2025-06-04"}
    - {from: 2.8.0, to: "2.8", python: ["3.9", "3.13"], builds: {"12.8": "9.10", "12.6": "9.10", "12.9": "9.10"},
       source: wheel + RELEASE.md, date: "2025-08-06"}
    - {from: 2.9.0, to: "2.9", python: ["3.10", "3.14"], builds: {"12.8": "9.10", "12.6": "9.10", "13.0": "9.13"},
       source: wheel + RELEASE.md, date: "2025-11-12"}
    - {from: 2.10.0, to: "2.10", python: ["3.10", "3.14"], builds: {"12.8": "9.10", "12.6": "9.10", "13.0": "9.15"},
       source: wheel + RELEASE.md, date: "2026-03-11"}
    - {from: 2.11.0, to: "2.11", python: ["3.10", "3.14"], builds: {"13.0": "9.19", "12.6": "9.10"}, source: wheel + RELEASE.md, date: "2026-03-23"}
    - {from: 2.12.0, to: "2.13", python: ["3.10", "3.14"], builds: {"13.0": "9.20", "12.6": "9.10"}, source: wheel + RELEASE.md, date: "2026-07-08"}
    - {from: 2.14.0, to: "2.14", python: ["3.10", "3.14"], builds: {"13.0": "9.24", "12.6": "9.10"}, source: wheel + RELEASE.md, date: "2026-09-30"}
    - {from: 2.15.0, to: "2.15", python: ["3.11", "3.15"], builds: {"13.2": "9.26"}, source: wheel, date: "2026-10-28"}
    - {from: 2.16.0, to: "2.16", python: ["3.11", "3.15"], builds: {"13.2": "9.28"}, source: wheel, date: "2026-12-17"}

jax:
  aliases: [jaxlib]
  uses: [cudart, cublas, cufft, cusolver, cusparse, cupti, nvrtc, nccl, ptxas]
  releases:
    - {from: 0.4.22, to: 0.4.28, python: ["3.9", "3.12"], builds: {"12": "8.9"}, source: wheel, date: "2024-05-09"}
    - {from: 0.4.29, to: 0.4.30, python: ["3.9", "3.12"], builds: {"12": "9.1"}, source: wheel, date: "2024-06-18"}
    - {from: 0.4.31, to: 0.4.33, python: ["3.10", "3.12"], builds: {"12": "9.1"}, source: wheel, date: "2024-09-16"}
    - {from: 0.4.34, to: "0.5", python: ["3.10", "3.13"], builds: {"12": "9.1"}, source: wheel, date: "2025-03-19"}
    - {from: 0.6.0, to: "0.6", python: ["3.10", "3.13"], builds: {"12": "9.8"}, source: wheel, date: "2025-06-17"}
    - {from: 0.7.0, to: 0.7.0, python: ["3.11", "3.13"], builds: {"12": "9.8"}, source: wheel, date: "2025-07-22"}
    - {from: 0.7.1, to: 0.7.1, python: ["3.11", "3.14"], builds: {"12": "9.8"}, source: wheel, date: "2025-08-20"}
    - {from: 0.7.2, to: "0.10", python: ["3.11", "3.14"], builds: {"12": "9.8", "13": "9.12"}, source: wheel, date: "2026-06-17"}
    - {from: 0.11.0, to: 0.11.0, python: ["3.12", "3.14"], builds: {"12": "9.8", "13": "9.12"}, source: wheel, date: "2026-07-16"}
    - {from: 0.11.1, to: 0.11.1, python: ["3.12", "3.15"], builds: {"12": "9.8", "13": "9.12"}, source: wheel, date: "2026-08-17"}
    - {from: 0.11.2, to: "0.12", python: ["3.12", "3.15"], builds: {"12": "9.10", "13": "9.12"}, source: wheel, date: "2026-11-18"}

onnxruntime:
  aliases: [onnxruntime-gpu, ort]
  uses: [cudart, cublas, cufft, curand, nvrtc]
  releases:
    - {from: 1.12.0, to: "1.14", python: ["3.7", "3.10"], builds: {"11": "8"}, source: onnxruntime.ai, date: "2023-03-02"}
    - {from: 1.15.0, to: "1.16", python: ["3.8", "3.11"], builds: {"11.8": "8"}, source: onnxruntime.ai, date: "2023-11-20"}
    - {from: 1.17.0, to: 1.18.0, python: ["3.8", "3.12"], builds: {"11.8": "8", "12": "8"}, source: onnxruntime.ai, date: "2024-05-20"}
    - {from: 1.18.1, to: "1.18", python: ["3.8", "3.12"], builds: {"11.8": "8", "12": "9"}, source: onnxruntime.ai, date: "2024-06-27"}
    - {from: 1.19.0, to: "1.19", python: ["3.8", "3.12"], builds: {"12": "9", "11.8": "8"}, source: onnxruntime.ai, date: "2024-09-04"}
    - {from: 1.20.0, to: "1.20", python: ["3.10", "3.13"], builds: {"12": "9"}, source: onnxruntime.ai, date: "2025-03-07"}
    - {from: 1.21.0, to: "1.23", python: ["3.10", "3.13"], builds: {"12.2": "9"}, source: wheel, date: "2025-10-22"}
    - {from: 1.24.1, to: "1.26", python: ["3.11", "3.14"], builds: {"12.8": "9"}, source: wheel, date: "2026-05-08"}
    - {from: 1.27.0, to: "1.32", python: ["3.11", "3.14"], builds: {"13.0": "9"}, source: wheel, date: "2026-11-13"}

ctranslate2:
  aliases: []
  uses: [cublas]
  releases:
    - {from: 3.19.0, to: "3.24", python: ["3.8", "3.12"], builds: {"11": "8.1"}, source: wheel, date: "2024-01-09"}
    - {from: 4.0.0, to: "4.4", python: ["3.8", "3.12"], builds: {"12": "8.9"}, source: wheel, date: "2024-09-09"}
    - {from: 4.5.0, to: "4.5", python: ["3.8", "3.12"], builds: {"12": "9.1"}, source: wheel, date: "2024-10-22"}
    - {from: 4.6.0, to: 4.6.0, python: ["3.9", "3.13"], builds: {"12": "9.1"}, source: wheel, date: "2025-04-08"}
    - {from: 4.6.1, to: 4.6.2, python: ["3.9", "3.14"], builds: {"12": "9.1"}, source: wheel, date: "2025-12-05"}
    - {from: 4.6.3, to: 4.8.3, python: ["3.9", "3.14"], builds: {"12": null}, source: wheel, date: "2026-10-13"}
    - {from: 4.8.4, to: "4.9", python: ["3.9", "3.15"], builds: {"12": null}, source: wheel, date: "2026-12-18"}

cupy:
  aliases: []
  uses: [cudart, cublas, cufft, cusolver, cusparse, curand, nvrtc]
  releases:
    - {from: 12.0.0, to: "12.2", python: ["3.8", "3.11"], builds: {"12": null}, source: wheel, date: "2023-08-08"}
    - {from: 12.3.0, to: "12.3", python: ["3.8", "3.12"], builds: {"12": null}, source: wheel, date: "2023-12-07"}
    - {from: 13.0.0, to: "13.3", python: ["3.9", "3.12"], builds: {"12": null}, source: wheel, date: "2024-08-22"}
    - {from: 13.4.0, to: "13.5", python: ["3.9", "3.13"], builds: {"12": null}, source: wheel, date: "2025-07-11"}
    - {from: 13.6.0, to: "13.6", python: ["3.9", "3.13"], builds: {"12": null, "13": null}, source: wheel, date: "2025-08-18"}
    - {from: 14.0.0, to: "14.2", python: ["3.10", "3.14"], builds: {"12": null, "13": null}, source: wheel, date: "2026-08-20"}
    - {from: 14.3.0, to: "14.3", python: ["3.11", "3.15"], builds: {"12": null}, source: wheel, date: "2026-12-17"}
