"""What NVIDIA's container runtime does as it starts an image: it tests the image's conditions, and adds the driver.

Sources: its page "Specialized Configurations with Docker"; dsl.c in libnvidia-container; the toolkit's cudacompat.go.
"""

from __future__ import annotations

import glob
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils import _versions
from ...module_utils._discovery.system import describe_os
from ...module_utils._loader.cache import default_folders
from ...module_utils._loader.elf import MACHINES, Elf, ElfError
from ...module_utils._loader.embedded import strings_in
from ...module_utils._model.facts import Facts
from ...module_utils._system.files import list_folder, read_text
from .._findings.finding import ERROR
from .._model.evidence import line
from .._model.limits import gpu_without_forward_compatibility
from .nvidia_files import write_driver
from .stand_ins import Layer
from .verdicts import Problem

_COMPAT = "/usr/local/cuda/compat"
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONSUMER_BRANDS = ("geforce", "geforcertx", "titan", "titanrtx")


@dataclass(frozen=True)
class Libraries:
    """What the runtime's ldconfig would find in the image."""

    files: Mapping[str, Sequence[str]]  # by soname, in the order of the cache
    driver_folder: str  # where the host's driver is mounted
    compat: str | None  # the version of the image's cuda-compat
    glibc: str | None


def architecture_inside() -> str | None:
    """Call this and the next function inside the image."""
    for path in ("/bin/sh", *glob.glob("/lib*/ld-*.so*"), *glob.glob("/usr/lib*/ld-*.so*")):
        try:
            with Elf(path) as elf:
                return next((name for name, number in MACHINES.items() if number == elf.machine), "another CPU")
        except (OSError, ElfError):
            continue
    return None


def libraries_inside() -> Libraries:
    files: dict[str, list[str]] = {}
    machine, seen = MACHINES.get(describe_os()["architecture"]), set()
    for folder in [*_configured_folders("/etc/ld.so.conf", []), *default_folders()]:
        if os.path.realpath(folder) not in seen:
            seen.add(os.path.realpath(folder))
            for soname, path in dict(_libraries_in(folder, machine)).items():
                files.setdefault(soname, []).append(path)
    compat = [path.rpartition("libcuda.so.")[2] for path in glob.glob(f"{_COMPAT}/libcuda.so.*.*")]
    banners = [it for path in files.get("libc.so.6", [])[:1] for it in strings_in(path, rb"release version 2\.[0-9]+")]
    glibc = banners[0].split()[-1] if banners else None
    return Libraries(files, os.path.realpath(default_folders()[1]), compat[0] if len(compat) == 1 else None, glibc)


def _configured_folders(file: str, read: list[str]) -> Iterator[str]:
    read.append(file)
    for text in (it.partition("#")[0].strip() for it in read_text(file).splitlines()):
        if text.startswith("include "):
            for other in sorted(glob.glob(os.path.join(os.path.dirname(file), text.removeprefix("include ").strip()))):
                if other not in read and len(read) < 1000:
                    yield from _configured_folders(other, read)
        elif text.startswith("/"):
            yield text.rstrip("/")


def _libraries_in(folder: str, machine: int | None) -> Iterator[tuple[str, str]]:
    for name in list_folder(folder):
        if name.startswith("lib") and ".so" in name:
            try:
                with Elf(f"{folder}/{name}", machine) as elf:
                    soname = elf.soname or name
            except (OSError, ElfError):
                continue
            yield soname, f"{folder}/{soname if os.path.exists(f'{folder}/{soname}') else name}"
            if name.endswith(".so"):
                yield name, f"{folder}/{name}"


def add_driver(layer: Layer, libraries: Libraries, host: Facts) -> None:
    """Writes the files that the runtime would add on this host. Where there is no GPU, no runtime does."""
    if not host["gpus"]:
        return
    files, driver = dict(libraries.files), host["driver"]["version"] if host["driver"] else None
    own = write_driver(layer, libraries.driver_folder, driver)
    is_newer = driver and _versions.parse(libraries.compat)[:1] > _versions.parse(driver)[:1]
    compat = [f"{_COMPAT}/libcuda.so.{libraries.compat}"] if is_newer else []
    files["libcuda.so.1"] = [*compat, *files.get("libcuda.so.1", ()), own]
    files["libnvidia-ml.so.1"] = [f"{libraries.driver_folder}/libnvidia-ml.so.1"]
    layer.write_cache(files)


def refusals(variables: Mapping[str, str], host: Facts) -> Iterator[Problem]:
    """Each NVIDIA_REQUIRE_* has alternatives between spaces, and each alternative has conditions between commas."""
    if variables.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true") or not host["gpus"]:
        return
    for name, text in variables.items():
        if not name.startswith("NVIDIA_REQUIRE_") or name.startswith("NVIDIA_REQUIRE_JETPACK") or not text.split():
            continue
        alternatives = [it.split(",") for it in text.split()]
        if not any(all(_is_met(condition, host) for condition in conditions) for conditions in alternatives):
            driver, first = host["driver"], text.split()[0]
            has = f"driver {driver['version']}, for CUDA {driver['max_cuda']}" if driver else "another GPU"
            is_the_drivers = driver and first.lower().startswith(("cuda", "driver"))
            yield Problem(
                "driver-too-old" if is_the_drivers else "gpu-unsupported",
                ERROR,
                f"NVIDIA's runtime refuses to start the image: its {name} asks for {first}, and this host has "
                + (has if is_the_drivers else f"the {host['gpus'][0]['name']}"),
                (line("next", "build it on an image for an earlier CUDA, or upgrade the driver"),),
            )


def _is_met(condition: str, host: Facts) -> bool:
    """What is not known of the host counts as met."""
    found = re.fullmatch(r"(cuda|driver|arch|brand)([<>!]?=|[<>])(.+)", condition.lower())
    if found is None:
        return True
    subject, compare, value = found[1], _COMPARISONS[found[2]], found[3]
    if subject == "brand":
        # The name does not tell one professional brand from another, and NVIDIA's images list them all alike.
        return bool(compare(value in _CONSUMER_BRANDS, bool(gpu_without_forward_compatibility(host))))
    driver = host["driver"]
    versions = {
        "cuda": [driver and driver["max_cuda"]],
        "driver": [driver and driver["version"]],
        "arch": [gpu["compute_capability"] for gpu in host["gpus"]],
    }
    return all(compare(_padded(version), _padded(value)) for version in versions[subject] if version)


def _padded(version: str) -> tuple[int, ...]:
    return (*_versions.parse(version), 0, 0, 0)[:3]
