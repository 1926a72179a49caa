---
gpu_deepspeed_user: null
gpu_deepspeed_environment: null
gpu_deepspeed_env: {}
gpu_deepspeed_tools: [pdsh, expect, ninja-build, g++]
