---
# A workflow for GitHub Actions: copy it to .github/workflows/. It checks each change of the lock file against the
# last audit, which the repository keeps in gpu-report/report.json. docs/check.md explains it.
name: GPU check
"on":
  pull_request:
    paths: [uv.lock, gpu-report/report.json]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest  # it needs no GPU
    steps:
      - uses: actions/checkout@v4
      - name: Check the lock file for every host of the fleet
        env:
          GPUFLEET: ${{ vars.GPUFLEET_SOURCE }}  # git+URL@TAG of gpufleet's repository
        run: pipx run --spec "$GPUFLEET" gpufleet check uv.lock --fleet gpu-report/report.json
