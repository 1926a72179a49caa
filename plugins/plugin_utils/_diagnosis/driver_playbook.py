"""The fixes that run driver.yml. None is offered where the facts show that the run would be refused."""

from __future__ import annotations

from ...module_utils._managers import manager_of
from ...module_utils._model.facts import Facts
from ...module_utils._model.machine import Kernel, MachineFacts
from .._knowledge import compatibility
from .._knowledge.drivers import family_of, is_vgpu_slice
from .._knowledge.gpu_generations import generation_of
from .._knowledge.systems import system_for
from .commands import PlaybookTarget, command_for
from .evidence import line
from .fixes import Fix, InstallDriver


def new_driver(facts: Facts, cuda: str | None = None) -> Fix:
    """One that suits every GPU, and this CUDA."""
    machine, system = facts["machine"], system_for(facts["os"])
    if not (machine and system and _takes_packages(facts, machine)):
        return ()
    has_signed_modules = family_of(facts["os"], system.manager) == "ubuntu"
    if loads_built_modules(machine["kernel"]) is False and not has_signed_modules:
        return ()
    generations = [
        generation_of(it["device_id"]) for it in machine["devices"] if it["kind"] == "gpu" and not it["set_aside"]
    ]
    has_branch = all(system.first_driver <= (it.last_branch or system.first_driver) for it in generations)
    has_modules = not {True, False} <= {it.open_modules for it in generations}
    lowest = compatibility.lowest_capability("cuda", cuda) or "0"
    runs_cuda = all(compatibility.is_at_least(it.lowest_capability, lowest) for it in generations)
    return (InstallDriver(cuda),) if has_branch and has_modules and runs_cuda else ()


def beside_the_driver(facts: Facts, by_hand: Fix, *, containers: bool = False) -> tuple[Fix, list[str]]:
    """For Fabric Manager or the toolkit, with evidence. The commands by hand need a repository that may be missing."""
    machine = facts["machine"]
    if not (machine and facts["driver"] and system_for(facts["os"]) and _takes_packages(facts, machine)):
        return by_hand, []
    return (InstallDriver(containers=containers),), [
        line("or", str(command_for(by_hand, PlaybookTarget(""))))
    ] if by_hand else []


def _takes_packages(facts: Facts, machine: MachineFacts) -> bool:
    gpus = [it for it in machine["devices"] if it["kind"] == "gpu" and not it["set_aside"]]
    return bool(gpus and manager_of(facts) and not managed_elsewhere(machine))


def managed_elsewhere(machine: MachineFacts) -> tuple[str, str] | None:
    """The cause and the way out, where packages must not be laid over the driver."""
    if machine["confinement"] in ("container", "wsl"):
        return (
            "This is a container or WSL, or a node whose driver is the GPU Operator's",
            "Change the driver where it is installed.",
        )
    if machine["install"].get("is_dgx"):  # facts that an earlier release cached lack these two
        return "This host runs DGX OS, whose driver goes with its release", "Upgrade it as DGX OS's guide says."
    has_slice = any(is_vgpu_slice(it) for it in machine["devices"] if not it["set_aside"])
    if machine["install"].get("is_vgpu_guest") or has_slice:
        return (
            "This is a vGPU guest, which works only with the GRID driver that matches its hypervisor's",
            "Get that driver from the cloud or from NVIDIA's licensing portal: no repository has it.",
        )
    if "nvidia_vgpu_vfio" in machine["kernel"]["loaded"]:
        return "This host serves vGPUs, with NVIDIA's vGPU Manager", "Upgrade that with the hypervisor's own packages."
    if machine["install"]["from_run_file"]:
        return (
            "This host's driver came from a .run file, and packages laid over one leave a mixture of both",
            "To go over to packages, run nvidia-uninstall --silent as root, and then this again.",
        )
    return None


def loads_built_modules(kernel: Kernel) -> bool | None:
    """Whether the kernel will take a module that DKMS signs. None where the list of enrolled keys cannot be read."""
    boot = kernel["secure_boot"]
    # One that is loaded proves it, also of a key that is in the firmware's own list.
    has_loaded_one = "nvidia" in kernel["loaded"] and any(kernel["release"] in it["built_for"] for it in kernel["dkms"])
    if not boot["signatures_enforced"] or boot["key_enrolled"] or (boot["enabled"] and has_loaded_one):
        return True
    return None if boot["enabled"] and boot["key"] and boot["key_enrolled"] is None else False
