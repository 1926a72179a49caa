---
gpu_cuda: "12.6"
gpu_components:
  - cudnn>=9.3,<9.11  # named first, so it gives the headers
  - cudnn==8.9.7  # beside it, for older jobs
  - nccl==2.22.3
  - cusparse  # the version that belongs to CUDA 12.6
