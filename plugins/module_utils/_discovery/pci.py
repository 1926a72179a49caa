"""NVIDIA's devices on the PCI bus. The kernel lists them with no driver and for any user."""

from __future__ import annotations

import os
import re

from .._files import link_target, list_folder, read_text
from .._model.machine import PciDevice

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"  # a card's audio and USB functions have the same vendor
_BRIDGE_CLASS = "0x0680"
_FIRST_NVSWITCH = "1ac0"  # the bridges of nForce chipsets have the same class, and lower ids
_FOR_GUESTS = re.compile(r"vfio|pci-stub|pciback")


def find_devices(root: str = "") -> list[PciDevice]:
    devices: list[PciDevice] = []
    for address in list_folder(f"{root}/sys/bus/pci/devices"):
        folder = f"{root}/sys/bus/pci/devices/{address}"
        if read_text(f"{folder}/vendor", 16).strip() != _NVIDIA_VENDOR:
            continue
        pci_class, device_id = read_text(f"{folder}/class"), _id_in(f"{folder}/device")
        is_switch = pci_class.startswith(_BRIDGE_CLASS) and device_id >= _FIRST_NVSWITCH
        if is_switch or pci_class.startswith(_DISPLAY_CLASS):
            driver = os.path.basename(link_target(f"{folder}/driver") or "")
            is_for_guests = _FOR_GUESTS.search(driver) or os.path.lexists(f"{folder}/physfn")
            is_excluded = re.search(r"(?:Excluded|Blacklisted):\s*Yes", gpu_information(address, root))
            devices.append(
                {
                    "pci": address,
                    "kind": "nvswitch" if is_switch else "gpu",
                    "device_id": device_id,
                    "subsystem_id": _id_in(f"{folder}/subsystem_device") or None,
                    "driver": driver or None,
                    "set_aside": bool(is_for_guests or is_excluded),
                }
            )
    return devices


def gpu_information(address: str, root: str = "") -> str:
    return read_text(f"{root}/proc/driver/nvidia/gpus/{address}/information")


def _id_in(file: str) -> str:
    found = re.match(r"0x([0-9a-f]{4})", read_text(file))
    return found[1] if found else ""
