---
# Versions that load together, and are known to fail or to miscompute. Plans avoid them, and audits report them.
# Source: the checks in jax_plugins/xla_cuda12/__init__.py of JAX's wheels, which cite NVIDIA's release notes.
#
# when:         the versions that make the fault, all at once
# instead:      any one of these ends it; the first is the one to advise
# effect:       what goes wrong
# only:         the frameworks that it concerns (default: all, and programs)
# refused_by:   the releases that refuse to use the GPU with it
# several_gpus: true if one GPU is safe
# capabilities: the majors of the GPUs that it concerns (default: all)

cudnn-with-cublas-12.9:
  when: ["cudnn<9.10.1", "cublas>=12.9,<13"]
  instead: ["cudnn>=9.10.2", "cublas<12.9"]
  effect: matrix products on several GPUs can be wrong
  refused_by: ["jax>=0.6.2"]
  several_gpus: true

cudnn-9.10.0:
  when: ["cudnn==9.10.0"]
  instead: ["cudnn>=9.10.2"]
  effect: that release numbers some data types otherwise than all others do
  only: [jax]
  refused_by: ["jax>=0.6.2"]

cublas-on-blackwell:
  when: ["cublas>=12.8,<13.2"]
  instead: ["cublas>=13.2"]
  effect: kernels that run at the same time can corrupt each other's results
  only: [jax]
  capabilities: [10, 11]
