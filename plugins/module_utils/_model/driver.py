"""A driver job's two messages: what a host tells beyond its facts, and the exact driver that it is given.

The facts have the rest. `facts["machine"]` has the PCI ids, vfio, Secure Boot, a .run install, DGX OS and the engines.
"""

from __future__ import annotations

from .records import LastRuns, PackageEntry
from .typed import TypedDict

OPEN, PROPRIETARY = "open", "proprietary"
NVIDIA, DISTRIBUTION = "nvidia", "distribution"


class DriverSet(TypedDict):
    """The driver and what goes with it.

    The host takes the dependencies that have the driver's version at that version, and pins them too. Packages of any
    other version of the driver it moves to this one, or removes if this one has no such name. So it does with the
    other kind of modules.
    """

    version: str  # 580.178.04
    modules: str  # open or proprietary
    source: str  # nvidia or distribution
    is_ours: bool  # False for a driver that stays someone else's, to which the packages only add
    packages: list[PackageEntry]  # with Fabric Manager's and the toolkit's
    tools: list[str]  # headers, dkms and compilers, in any version. They are never pinned or removed
    fabric_manager: bool
    persistence: bool
    engines: list[str]  # those to set up: docker, podman, containerd or crio
    also_load: list[str]  # other kernel modules, such as ib_umad


class OfferedPackage(TypedDict):
    name: str
    version: str  # as the package manager writes it, with any epoch and revision
    url: str  # of its repository, with no credentials; for dnf with a list of mirrors, the repository's id
    depends: list[str]  # names, with every alternative; only apt tells them


class KernelToServe(TypedDict):
    release: str
    has_headers: bool
    headers_package: str | None  # for `tools`, if they are missing and on offer


class Holder(TypedDict):
    """A process that has a GPU open, or a container that was given one. The services that a reload stops are none."""

    pid: int
    name: str
    in_container: bool


class DriverRecord(LastRuns):
    current: DriverSet | None  # None unless we manage the driver
    earlier: DriverSet | None  # to which a rollback would return; None for no driver, or someone else's
    is_unfinished: bool  # a change was cut short, and the next run finishes it


class DriverHost(TypedDict):
    manager: str | None  # apt or dnf
    installed: dict[str, str]  # the driver's, Fabric Manager's and the toolkit's packages, dkms and its tools
    held: list[str]  # of those, the ones that an admin holds or has locked
    offered: list[OfferedPackage]  # of the same kinds, in the host's own sources, which may include NVIDIA's
    kernels: list[KernelToServe]  # the running one, and then the one that will boot if that is another
    headers_to_come: list[str]  # the meta packages on offer that bring the headers of later kernels
    kernel_gcc: str | None  # the major that built the running kernel
    has_systemd: bool  # as process 1
    holders: list[Holder]
    record: DriverRecord
