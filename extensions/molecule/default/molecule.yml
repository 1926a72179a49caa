---
# NVIDIA's real cuDNN 8.9.7, cuBLAS and NVRTC, from tarballs, on three systems at once.
ansible:
  env:
    LAB_SYSTEMS: debian10 ubuntu2004 debian12
scenario:
  test_sequence: [create, check, side_effect, converge, idempotence, verify, destroy]
