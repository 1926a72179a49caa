---
minor_changes:
  - Several hosts can share one store, also read-only. What a host is linked to is never pruned, and a replaced
    generation stays for `gpu_keep_days`.
  - "`gpu_profile` puts the installed nvcc into login shells, as `PATH` and `CUDA_HOME`."
  - "`env.sh` also sets `CUDA_PATH`, `CMAKE_PREFIX_PATH` and `PKG_CONFIG_PATH`, and has the stubs on `LIBRARY_PATH`."
  - "`cuda_archive` has the options `keep_days`, `profile`, `stack`, `readers` and `archives[].headers`, and the state `purged`."
  - The findings `store-unreachable` and `store-behind`.
bugfixes:
  - A path in a pruned generation, such as the nvcc that CMake has saved, keeps working while its build is installed.
  - An upgrade through one host of a shared prefix no longer prunes the generation that another host loads.
