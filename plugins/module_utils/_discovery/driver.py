"""The driver and the GPUs: from the kernel first, and from nvidia-smi where it works."""

from __future__ import annotations

import csv
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Mapping, Sequence

from .._families import split_name
from .._files import read_text
from .._loader.cache import read_cache
from .._model.facts import DriverFacts, GpuFacts
from .._model.machine import PciDevice, SmiRun
from .._processes import Finished, run
from .fabric import may_report_fabric, parse_fabric_states
from .pci import find_devices, gpu_information
from .system import find_program

SMI_TIMEOUT = 15
_FIELDS = "pci.bus_id,name,memory.total,driver_version"


@dataclass
class Hardware:
    driver: DriverFacts | None
    gpus: list[GpuFacts]
    notes: list[str]
    devices: list[PciDevice]
    smi: SmiRun | None
    fabric_states: list[str]


def find_nvidia_smi() -> str | None:
    return find_program("nvidia-smi") or find_program("/usr/lib/wsl/lib/nvidia-smi")


def describe_hardware(root: str = "", timeout: float = SMI_TIMEOUT) -> Hardware:
    devices = find_devices(root)
    gpus = {device["pci"]: _as_the_kernel_has_it(device, root) for device in devices if device["kind"] == "gpu"}
    version = parse_kernel_module(read_text(f"{root}/proc/driver/nvidia/version"))
    max_cuda, error, smi_run, fabric_states = None, None, None, []
    smi = find_nvidia_smi()
    if smi:
        # Without persistence mode each call wakes every GPU, which takes seconds, so the calls run together.
        with ThreadPoolExecutor(2) as pool:
            banner = pool.submit(run, [smi], timeout)
            details = pool.submit(run, [smi, "-q"], timeout) if any(map(may_report_fabric, devices)) else None
            listing = _list_gpus(smi, timeout)
        max_cuda, error = parse_max_cuda(banner.result().stdout), listing.failure
        rows = [] if error else parse_gpu_rows(listing.stdout)
        for row, reported_version in rows:
            version = version or reported_version
            gpus[row["pci"]] = row
        smi_run = _describe_run(listing, [row["pci"] for row, _ in rows], banner.result().stdout)
        fabric_states = parse_fabric_states(details.result().stdout) if details else []
    driver: DriverFacts | None = None
    if version:
        driver = {
            "version": version,
            "max_cuda": max_cuda,
            "library_version": driver_library_version(read_cache()),
            "smi_error": error,
        }
    notes = [f"nvidia-smi {error}"] if error else []
    return Hardware(driver, [gpus[address] for address in sorted(gpus)], notes, devices, smi_run, fabric_states)


def _describe_run(listing: Finished, listed: list[str], table: str) -> SmiRun:
    return {
        "status": listing.status,
        "failure": listing.failure,
        "listed": listed,
        "mig_without_instances": "No MIG devices found" in table,
        "compute_prohibited": table.count("Prohibited") >= len(listed) > 0,
    }


def parse_kernel_module(text: str) -> str | None:
    found = re.search(r"NVRM version:.*?\s([0-9]+(?:\.[0-9]+){1,2})\s", text + "\n")
    return found.group(1) if found else None


def parse_max_cuda(text: str) -> str | None:
    """From nvidia-smi's table, -q or --version. Driver 610 renamed the label."""
    found = re.search(r"(?i)CUDA (?:UMD )?Version\s*:\s*([0-9]+\.[0-9]+)", text)
    return found.group(1) if found else None


def parse_gpu_rows(text: str) -> list[tuple[GpuFacts, str]]:
    """Each GPU, and the driver's version."""
    rows = []
    for fields in csv.reader(text.splitlines(), skipinitialspace=True):
        if len(fields) >= 4 and re.fullmatch(r"[0-9A-Fa-f:.]{12,16}", fields[0]):
            memory = re.match(r"[0-9]+", fields[2])
            capability = re.fullmatch(r"[0-9]+\.[0-9]+", "".join(fields[4:5]))
            gpu: GpuFacts = {
                "pci": fields[0][-12:].lower(),  # nvidia-smi pads the domain to eight digits, the kernel to four
                "name": fields[1],
                "compute_capability": capability.group() if capability else None,
                "memory_mib": int(memory.group()) if memory else None,
            }
            rows.append((gpu, fields[3]))
    return rows


def _list_gpus(smi: str, timeout: float) -> Finished:
    listing = run([smi, f"--query-gpu={_FIELDS},compute_cap", "--format=csv,noheader"], timeout)
    if listing.failure and "compute_cap" in listing.stdout + listing.stderr:  # older drivers lack that field
        return run([smi, f"--query-gpu={_FIELDS}", "--format=csv,noheader"], timeout)
    return listing


def _as_the_kernel_has_it(device: PciDevice, root: str) -> GpuFacts:
    model = re.search(r"Model:\s*(.+)", gpu_information(device["pci"], root))
    name = model.group(1).strip() if model else f"NVIDIA device 0x{device['device_id']}"
    return {"pci": device["pci"], "name": name, "compute_capability": None, "memory_mib": None}


def driver_library_version(cache: Mapping[str, Sequence[str]]) -> str | None:
    """That of NVML, which must equal the kernel module's. libcuda may be a newer one from cuda-compat."""
    paths = cache.get("libnvidia-ml.so.1")
    suffix = split_name(os.path.basename(os.path.realpath(paths[0])))[1] if paths else ""
    return suffix if "." in suffix else None
