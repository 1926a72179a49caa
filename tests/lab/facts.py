"""Facts of imagined hosts, for tests of what the controller decides."""


def host_facts(architecture="x86_64", glibc="2.31", builds=(), **others):
    return {
        "os": {"id": "debian", "version": "11", "architecture": architecture, "glibc": glibc},
        "tools": {"gcc": None, "pythons": ["3.9"]},
        "apt": None,
        "driver": None,
        "gpus": [],
        "toolkits": [],
        "libraries": [],
        "environments": [],
        "binaries": [],
        "system": {"library_path": [], "loads": {}, "faults": []},
        "headers": [],
        "file_faults": [],
        "store": {"prefix": "/opt/gpufleet", "generation": None, "builds": list(builds)},
        "notes": [],
        **others,
    }


def toolkit(version, default=True):
    headers = ["cublas", "cusparse", "cusolver", "curand"]
    path = f"/usr/local/cuda-{version}"
    return {"version": version, "path": path, "default": default, "nvcc": True, "headers": headers}


def library(component, version, **others):
    soname = f"lib{component}.so.{version.split('.')[0]}"
    usual = {"origin": "apt", "package": None, "cuda": None, "on_loader_path": True, "headers": True}
    return {"component": component, "version": version, "soname": soname, "path": f"/lib/{soname}", **usual, **others}


def after(steps, **others):
    """The host once a plan has been applied."""
    builds = [{"toolkit": None, **step.archive, "source": step.source} for step in steps if step.archive]
    return host_facts(builds=builds, **others)
