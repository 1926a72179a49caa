---
namespace: gpufleet
name: cuda
version: 0.3.0
readme: README.md
authors:
  - The gpufleet.cuda contributors
description: Install, verify and report on cuDNN and CUDA libraries across GPU servers.
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, cuda, cudnn, gpu, nvidia]
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - ansible.cfg
  - changelogs/fragments
  - changelogs/.plugin-cache.yaml
  - collections
  - dist
  - extensions
  - gpu-mirror
  - gpu-report
  - gpu.yml
  - pyproject.toml
  - requirements-dev.txt
  - src
  - tests
  - tools
