---
# NVIDIA's real cuDNN 8.9.7, cuBLAS and NVRTC, on three systems at once: cuDNN from apt on Ubuntu, the rest tarballs.
# Then, on the two old ones, an audit, a repair with the real wheel of cuDNN 9.3, and a rollback of each change.
ansible:
  env:
    LAB_SYSTEMS: debian10 ubuntu2004 debian12
scenario:
  test_sequence: [create, check, side_effect, converge, idempotence, verify, destroy]
