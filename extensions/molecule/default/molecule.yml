---
# NVIDIA's real cuDNN 8.9.7, cuBLAS and NVRTC, on three systems at once: cuDNN from apt on Ubuntu, the rest tarballs.
ansible:
  env:
    LAB_SYSTEMS: debian10 ubuntu2004 debian12
scenario:
  test_sequence: [create, check, side_effect, converge, idempotence, verify, destroy]
