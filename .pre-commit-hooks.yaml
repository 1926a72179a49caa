---
# docs/check.md shows how to use it.
- id: gpufleet-check
  name: gpufleet check
  description: Says whether a lock file or a requirements file would run on your GPUs.
  entry: gpufleet check
  language: python
  files: (^|/)(uv\.lock|poetry\.lock|pylock(\.[^./]+)?\.toml|requirements([^/]*|/[^/]+)\.txt)$
  require_serial: true
