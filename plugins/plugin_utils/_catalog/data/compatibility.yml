---
# What runs on what. A version that no row covers is unknown, and nothing is claimed about it.

# The oldest Linux driver that runs each CUDA major.
# Source: NVIDIA's CUDA 13.1 release notes, "minor version compatibility".
drivers:
  "10": "410.48"
  "11": 450.80.02
  "12": 525.60.13
  "13": 580.65.06

# The compute capabilities that each CUDA builds for. Code also runs on later minors of the highest major.
# Source: JuliaGPU/CUDA.jl, CUDACore/src/compatibility.jl.
cuda:
  - {from: "11.0", to: "11.7", lowest: "3.5", highest_major: 8}
  - {from: "11.8", to: "11.8", lowest: "3.5", highest_major: 9}
  - {from: "12.0", to: "12.6", lowest: "5.0", highest_major: 9}
  - {from: "12.8", to: "12.9", lowest: "5.0", highest_major: 12}
  - {from: "13.0", to: "13.5", lowest: "7.5", highest_major: 12}

# Sources: NVIDIA's cuDNN support matrices, and NixOS/nixpkgs, cudnn.nix. They disagree on whether 9.11 still runs
# below 7.5; PyTorch refuses it there, so it counts as not.
cudnn:
  - {from: "8.5", to: "8.7", lowest: "3.5"}
  - {from: "8.8", to: "9.10", lowest: "5.0"}
  - {from: "9.11", to: "9.28", lowest: "7.5"}
