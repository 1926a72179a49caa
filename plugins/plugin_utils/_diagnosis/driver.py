"""The driver's libraries against its module, and the rules of the other files that concern the driver."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.facts import Facts
from . import fixes
from .compat import wrong_libcuda
from .consumers import Consumer
from .containers import container_runtime_missing
from .driver_health import driver_not_working, libraries_differ_from_module
from .evidence import line
from .fabric import fabric_not_ready
from .finding import ERROR, WARNING, Finding
from .fixes import Shell
from .rules import Rules

_KERNEL_MODULE = "/proc/driver/nvidia/version"


def driver_mismatch(facts: Facts) -> Iterator[Finding]:
    driver = facts["driver"]
    if driver and libraries_differ_from_module(driver):
        on_disk, said = driver["library_version"], driver["smi_error"]
        libraries = f"its libraries are {on_disk}" if on_disk else "its libraries are of another version"
        yield Finding(
            "driver-mismatch",
            ERROR,
            _KERNEL_MODULE,
            f"the loaded kernel module is driver {driver['version']}, but {libraries}",
            [
                *([line("says", f"nvidia-smi {said}")] if said else []),
                line("note", "the fix refuses while anything uses a GPU; a reboot does the same"),
            ],
            (
                Shell("sudo modprobe --remove nvidia_uvm nvidia_drm nvidia_modeset nvidia"),
                Shell("sudo modprobe nvidia"),
            ),
        )


def stub_driver(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    driver = consumer.files.get("libcuda.so.1")
    stubs: dict[str, str | None] = {
        entry["driver_stub"]: entry["path"] for entry in consumer.library_path if entry["driver_stub"]
    }
    if driver and driver["stub"]:
        stubs.setdefault(driver["path"], driver["entry"])
    for stub, entry in stubs.items():
        is_for_all = stub.endswith(".1")
        who = "every CUDA program" if is_for_all else "programs that ask for libcuda.so, as Numba does,"
        yield Finding(
            "stub-driver",
            ERROR if is_for_all else WARNING,
            consumer.subject or stub,
            f"{who} would get the link-time stub in place of the driver"
            + (f" in {consumer.subject}" if consumer.subject else ""),
            [line("loads", stub), *consumer.show_entry(entry)],
            fixes.library_path_without(consumer, [entry]) if entry else fixes.forget_stub(stub),
            about=stub,
        )


RULES = Rules(
    of_the_host=[driver_not_working, driver_mismatch, wrong_libcuda, fabric_not_ready, container_runtime_missing]
)
