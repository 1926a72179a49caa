"""Facts of imagined hosts, for tests of what the controller decides."""

from ansible_collections.gpufleet.cuda.plugins.module_utils._model.facts import blank_facts


def host_facts(architecture="x86_64", glibc="2.31", builds=(), **others):
    facts = blank_facts({"id": "debian", "version": "11", "architecture": architecture, "glibc": glibc})
    facts["tools"]["pythons"], facts["store"]["builds"] = ["3.9"], list(builds)
    return {**facts, "apt": None, **others}


def toolkit(version, default=True):
    headers = ["cublas", "cusparse", "cusolver", "curand"]
    path = f"/usr/local/cuda-{version}"
    choice = {"default": default, "linked": default, "by_path_alone": False}
    return {"version": version, "path": path, **choice, "nvcc": True, "headers": headers}


def library(component, version, **others):
    soname = f"lib{component}.so.{version.split('.')[0]}"
    usual = {"origin": "apt", "package": None, "cuda": None, "on_loader_path": True, "headers": True}
    return {"component": component, "version": version, "soname": soname, "path": f"/lib/{soname}", **usual, **others}


def after(steps, **others):
    """The host once a plan has been applied."""
    builds = [{"toolkit": None, "url": None, **step.archive, "source": step.source} for step in steps if step.archive]
    return host_facts(builds=builds, **others)


def with_gpu(capability, driver="580.95.05", **others):
    gpu = {"name": "A GPU", "compute_capability": capability, "memory_mib": 16384, "pci": None}
    return host_facts(
        gpus=[gpu], driver={"version": driver, "max_cuda": None, "library_version": driver, "smi_error": None}, **others
    )


def load(path, version, via="cache", origin="store"):
    usual = {"entry": None, "needed_by": None, "package": None, "stub": False}
    return {"path": path, "version": version, "via": via, "origin": origin, **usual}


def environment(name, version, cuda, cudnn, loads=None, path="/srv/venv"):
    """With one framework, which by default does not find its cuDNN."""
    absent = {f"libcudnn.so.{cudnn[0]}": {"path": None, "version": None, "via": None, "needed_by": None}}
    framework = {"name": name, "version": version, "package": name, "built_with": {"cuda": cuda, "cudnn": cudnn}}
    framework.update(requires=[], loads=loads or absent, faults=[], after={})
    framework.update(origin="pip", built_for="cuda", architectures=[], unread=[], companions={})
    lists = (
        "library_path packages clobbered overwritten extensions plugins pins conda_channels xla gpu_packages shadowing"
    )
    empty = {**{key: [] for key in lists.split()}, **dict.fromkeys(["conda", "build", "cupy", "triton", "python"])}
    empty.update(named=False, python_version="", installed={}, switches={}, externally_managed=False)
    empty.update(project=None, requirements_file=None, other_sites=[], from_url=[])
    return {
        "path": path,
        "kind": "venv",
        "pip": [f"{path}/bin/pip"],
        "sites": [f"{path}/lib/site-packages"],
        "toolkit": None,
        "repairs": {"last_run": None, "undone_run": None},
        "frameworks": [framework],
        **empty,
    }


def workload(module, *steps, is_private=False, **others):
    """Each step is its device and its code."""
    usual = {"doing": "working", "does": "works", "is_private": is_private, "skip": None}
    rows = [{"name": f"step{number}", "device": it[0], "code": it[1], **usual} for number, it in enumerate(steps)]
    empty = {"shared": "", "for_gpu": True, "requires": [], "predicted": {}, "given": {}}
    return {"package": module, "version": "1.0", "modules": [module], "steps": rows, **empty, **others}


def environment_run(path, python, sites, *workloads, **others):
    usual = {"library_path": [], "env": None, "are_callers_own": False, "is_active": True}
    return {"path": str(path), "python": str(python), "sites": sites, "workloads": list(workloads), **usual, **others}
