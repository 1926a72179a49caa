"""Doubles of what the kernel and NVIDIA's driver show of a GPU server, as files for a Host."""

import json
import os
import shutil

from . import doubles
from .doubles import Link, shared_object

RELEASE = os.uname().release
MODULE = f"/lib/modules/{RELEASE}/updates/dkms/nvidia.ko.xz"
K80, V100, T4, A100, H100, B200 = "102d", "1db4", "1eb8", "20b0", "2330", "2901"
SECURE_BOOT = {"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": b"\6\0\0\0\1"}
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."


def address(slot):
    return f"0000:{slot + 1:02x}:00.0"


def device(slot, device_id, driver=None, pci_class="0x030200"):
    files = {"vendor": "0x10de\n", "device": f"0x{device_id}\n", "class": f"{pci_class}\n"}
    files.update({"driver": Link(f"../../../bus/pci/drivers/{driver}")} if driver else {})
    return {f"/sys/bus/pci/devices/{address(slot)}/{name}": content for name, content in files.items()}


def nvswitch(driver="nvidia-nvswitch"):
    return device(32, "22a3", driver, "0x068000")


def smi(listing, status=0, table="", details=""):
    source = f"""#include <stdio.h>
    int main(int count, char **words) {{
        puts(count < 2 ? {json.dumps(table)} : words[1][1] == 'q' ? {json.dumps(details)} : {json.dumps(listing)});
        return {status};
    }}"""
    return {"/usr/bin/nvidia-smi": doubles.compile_c(source)}


def working_smi(version="580.65.06", gpus=1, name="A GPU", **output):
    rows = (f"0000{address(slot).upper()}, {name}, 15360 MiB, {version}, 8.0" for slot in range(gpus))
    return smi("\n".join(rows), **output)


def driver_library(stem, version):
    return {f"{stem}.so.{version}": shared_object(f"{stem}.so.1"), f"{stem}.so.1": Link(f"{stem}.so.{version}")}


def debs(**versions):
    stanzas = (
        f"Package: {name.replace('_', '-')}\nStatus: install ok installed\nVersion: {version}\n"
        for name, version in versions.items()
    )
    return {"/var/lib/dpkg/status": "\n".join(stanzas)}


def install_driver(host, version="580.65.06", gpus=(T4,), manager="apt-get"):
    """Its files, with the module built by DKMS and not loaded."""
    for slot, device_id in enumerate(gpus):
        host.write(device(slot, device_id))
    host.write({**driver_library("libcuda", version), **driver_library("libnvidia-ml", version)}, host.libraries)
    host.write({MODULE: "", f"/lib/modules/{RELEASE}/build/Makefile": "", f"/lib/modules/{RELEASE}/kernel/keep": ""})
    host.write({f"/var/lib/dkms/nvidia/{version}/source": Link(f"/usr/src/nvidia-{version}")})
    host.write({**smi(NO_DRIVER, 9), f"/usr/bin/{manager}": ""})
    host.ldconfig()


def load_driver(host, version="580.65.06", gpus=(T4,), is_open=False, **output):
    for slot, device_id in enumerate(gpus):
        host.write(device(slot, device_id, "nvidia"))
    kind = "Open Kernel Module for x86_64" if is_open else "x86_64 Kernel Module"
    host.write({"/proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX {kind}  {version}  Tue\n"})
    host.write(
        {"/proc/modules": "nvidia_uvm 1 0 - Live 0x0\nnvidia 1 1 nvidia_uvm, Live 0x0\n", "/proc/1/comm": "init"}
    )
    host.write(working_smi(version, len(gpus), **output))
    for name in ("nvidiactl", "nvidia0", "nvidia-uvm"):
        host.write({f"/dev/{name}": ""})
        host.path(f"/dev/{name}").chmod(0o666)


def gpu_server(host, version="580.65.06", gpus=(T4,), manager="apt-get", **options):
    install_driver(host, version, gpus, manager)
    load_driver(host, version, gpus, **options)


def remove(host, *paths):
    for path in map(host.path, paths):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
