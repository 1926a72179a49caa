---
# From NVIDIA's real cuDNN 9.1 wheel to 9.3 and back, under a running job.
ansible:
  env:
    LAB_SYSTEMS: debian10
scenario:
  test_sequence: [create, check, converge, idempotence, side_effect, verify, destroy]
