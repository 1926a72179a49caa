---
# NVIDIA's driver for servers. Which versions exist is never taken from here, but from the repositories.

# The branches with a promise of support, and its last month. Any other is a short-lived one, or has ended.
# Sources: NVIDIA's "Supported Drivers and CUDA Toolkit Versions", editions 615 and 620.
branches:
  535: {kind: long-term, ends: 2026-06}
  580: {kind: long-term, ends: 2028-06}
  595: {kind: production, ends: 2027-03}
  620: {kind: long-term, ends: 2029-09}

# Source: NVIDIA's "Driver Installation Guide", Kernel Modules. After 610, the proprietary packages' names are empty
# or lead to the open ones.
modules: {open_by_default_from: 560, last_proprietary: 610}

# The packages of a headless driver, by the family of systems and the source. A list holds the names that one part has
# had, and the first that the index has at the driver's version is taken.
#   open, proprietary   the package with the kernel modules, or with all but them where `per_kernel` has those
#   required, optional  the parts that go with either
#   signed              the modules come built and signed, so there is no DKMS
# Sources: the same guide, Ubuntu, Debian and Recent Updates; awslabs/amazon-eks-ami; NVIDIA/gpu-driver-container;
# Ubuntu's server documentation; AlmaLinux's wiki; the indexes of Debian 11 to 13.
namings:
  ubuntu:
    nvidia:
      - open: [nvidia-dkms-open, "nvidia-dkms-{branch}-open"]
        proprietary: [nvidia-dkms, "nvidia-dkms-{branch}"]
        required: [[libnvidia-compute, "libnvidia-compute-{branch}"]]
        optional: [["nvidia-utils-{branch}"], [libnvidia-cfg1, "libnvidia-cfg1-{branch}"], [nvidia-modprobe]]
    distribution:
      - open: ["nvidia-headless-{branch}-server-open"]
        proprietary: ["nvidia-headless-{branch}-server"]
        required: [["nvidia-utils-{branch}-server"]]
      - open: ["nvidia-headless-no-dkms-{branch}-server-open"]
        proprietary: ["nvidia-headless-no-dkms-{branch}-server"]
        required: [["nvidia-utils-{branch}-server"]]
        signed: true
        per_kernel:
          open: "linux-modules-nvidia-{branch}-server-open-{kernel}"
          proprietary: "linux-modules-nvidia-{branch}-server-{kernel}"
  debian:
    nvidia:
      - open: [nvidia-kernel-open-dkms]
        proprietary: [nvidia-kernel-dkms]
        required: [[nvidia-driver-cuda, nvidia-smi]]
        optional: [[libcuda1]]
    distribution:
      - open: [nvidia-open-kernel-dkms]
        proprietary: [nvidia-kernel-dkms, nvidia-tesla-470-kernel-dkms]
        required: [[libcuda1, libnvidia-tesla-470-cuda1], [nvidia-smi, nvidia-tesla-470-smi]]
        optional: [[libnvidia-cfg1, libnvidia-tesla-470-cfg1], [libnvidia-nvvm4, libnvidia-tesla-470-nvvm4]]
  rpm:
    nvidia:
      - &rpm
        open: [kmod-nvidia-open-dkms]
        proprietary: [kmod-nvidia-latest-dkms]
        required: [[nvidia-driver-cuda, nvidia-driver-latest-dkms-cuda]]
    distribution:
      - *rpm  # Amazon Linux
      - open: [nvidia-open-kmod]  # AlmaLinux
        required: [[nvidia-driver-cuda]]
        signed: true

# What goes with a driver, named in the same way. Sources: NVIDIA/gpu-driver-container; Azure/azhpc-images.
companions:
  fabric_manager: [nvidia-fabricmanager, "nvidia-fabricmanager-{branch}", nvidia-fabric-manager]
  nscq: [libnvidia-nscq, "libnvidia-nscq-{branch}"]
  nvsdm: [libnvsdm, "libnvsdm-{branch}"]
  imex: [nvidia-imex, "nvidia-imex-{branch}"]
  persistence: [nvidia-persistenced, "nvidia-compute-utils-{branch}-server", "nvidia-compute-utils-{branch}"]

# Numbered as the driver is, but any version of them works with any driver.
of_any_version: [nvidia-modprobe, nvidia-persistenced, nvidia-settings, nvidia-xconfig, libxnvctrl0]

# All at one version. Source: NVIDIA/nvidia-container-toolkit 1.20.0.
container_toolkit: [nvidia-container-toolkit, nvidia-container-toolkit-base, libnvidia-container-tools, libnvidia-container1]

# By PCI device id. Sources: pci.ids of 2025-07-11; awslabs/amazon-eks-ami, nvidia-kmod-load.sh, for the subsystem ids
# of vGPU slices; Azure/azhpc-images for GB200.
devices:
  vgpu_slices: {"27b8": ["1733", "1735", "1737"]}
  on_switched_boards: ["2901"]
  in_nvlink_racks: ["2941"]
