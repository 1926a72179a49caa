"""The driver and the GPUs: from the kernel first, and from nvidia-smi where it works."""

from __future__ import annotations

import csv
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .._families import split_name
from .._files import list_folder, read_text
from .._loader.cache import read_cache
from .._model.facts import DriverFacts, GpuFacts
from .._processes import PLAIN_ENVIRONMENT, Finished, run

SMI_TIMEOUT = 15
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"  # not the audio function of a card, nor an NVSwitch
_FIELDS = "pci.bus_id,name,memory.total,driver_version"


@dataclass
class Hardware:
    driver: DriverFacts | None
    gpus: list[GpuFacts]
    notes: list[str] = field(default_factory=list)


def find_nvidia_smi() -> str | None:
    return shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=PLAIN_ENVIRONMENT["PATH"])


def describe_hardware(root: str = "", timeout: float = SMI_TIMEOUT) -> Hardware:
    gpus = _gpus_on_the_bus(root)
    version = parse_kernel_module(read_text(f"{root}/proc/driver/nvidia/version"))
    max_cuda, error = None, None
    smi = find_nvidia_smi()
    if smi:
        # Without persistence mode each call wakes every GPU, which takes seconds, so the two run together.
        with ThreadPoolExecutor(1) as pool:
            banner = pool.submit(run, [smi], timeout)
            listing = _list_gpus(smi, timeout)
        max_cuda = parse_max_cuda(banner.result().stdout)
        error = listing.failure
        for row, reported_version in [] if error else parse_gpu_rows(listing.stdout):
            version = version or reported_version
            gpus[row["pci"]] = row
    driver: DriverFacts | None = None
    if version:
        driver = {
            "version": version,
            "max_cuda": max_cuda,
            "library_version": _driver_library_version(),
            "smi_error": error,
        }
    notes = [f"nvidia-smi {error}"] if error else []
    return Hardware(driver, [gpus[address] for address in sorted(gpus)], notes)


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


def _gpus_on_the_bus(root: str) -> dict[str, GpuFacts]:
    gpus: dict[str, GpuFacts] = {}
    for address in list_folder(f"{root}/sys/bus/pci/devices"):
        folder = f"{root}/sys/bus/pci/devices/{address}"
        if read_text(f"{folder}/vendor").strip() != _NVIDIA_VENDOR:
            continue
        if read_text(f"{folder}/class").startswith(_DISPLAY_CLASS):
            model = re.search(r"Model:\s*(.+)", read_text(f"{root}/proc/driver/nvidia/gpus/{address}/information"))
            name = model.group(1).strip() if model else f"NVIDIA device {read_text(f'{folder}/device').strip()}"
            gpus[address] = {"pci": address, "name": name, "compute_capability": None, "memory_mib": None}
    return gpus


def _driver_library_version() -> str | None:
    """That of NVML, which must equal the kernel module's. libcuda may be a newer one from cuda-compat."""
    for path in read_cache().get("libnvidia-ml.so.1", [])[:1]:
        suffix = split_name(os.path.basename(os.path.realpath(path)))[1]
        return suffix if "." in suffix else None
    return None
