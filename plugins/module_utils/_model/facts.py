"""`ansible_facts.gpufleet`. Later releases add fields, and keep these."""

from __future__ import annotations

from .compilers import Toolkit
from .environment import EnvironmentFacts
from .machine import Machine
from .records import RecordedFacts
from .trace import BinaryFacts, SystemTrace
from .typed import TypedDict


class Os(TypedDict):
    id: str | None
    version: str | None
    architecture: str
    glibc: str | None


class Tools(TypedDict):
    gcc: str | None  # the major
    pythons: list[str]


class DriverFacts(TypedDict):
    version: str
    max_cuda: str | None
    library_version: str | None
    smi_error: str | None


class GpuFacts(TypedDict):
    pci: str
    name: str
    compute_capability: str | None
    memory_mib: int | None


class Library(TypedDict):
    """One copy of a component's main library."""

    component: str
    version: str | None
    soname: str
    path: str
    origin: str  # apt, store, pip, conda or manual
    package: str | None
    cuda: str | None  # the major
    on_loader_path: bool
    headers: bool


class Header(TypedDict):
    component: str
    version: str | None
    path: str


class FileFault(TypedDict):
    kind: str  # dangling, copy or soname
    path: str
    target: str


class Facts(RecordedFacts):
    os: Os
    tools: Tools
    package_manager: str | None  # apt, dnf, yum or zypper
    machine: Machine | None  # None in the facts that release 0.1 cached
    driver: DriverFacts | None
    gpus: list[GpuFacts]
    toolkits: list[Toolkit]
    libraries: list[Library]
    environments: list[EnvironmentFacts]
    binaries: list[BinaryFacts]
    system: SystemTrace
    headers: list[Header]
    file_faults: list[FileFault]
    notes: list[str]
