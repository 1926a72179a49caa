---
gpu_stacks_root: /apps/cuda
gpu_stacks:
  cudnn8: {components: [cudnn==8.9.7], cuda: 12}
  cudnn9: {components: [cudnn==9.3], cuda: 12}
  cuda13: {components: [toolkit==13.0]}
