"""Doubles of a GPU: a driver and libraries that compute on the CPU (gpu_double.c), and an nvidia-smi."""

from pathlib import Path

from . import doubles

_SOURCE = Path(__file__).with_name("gpu_double.c").read_text()
VERSIONS = {"cudnn": "9.3.0", "cublas": "12.4.5", "cusparse": "12.3.1", "cusolver": "11.6.1", "curand": "10.3.5"}


def computing(soname, source="", fault_in=None, fault=None, on=None):
    flags = [f'-DFAULT_IN="{fault_in}"', f"-DFAULT={fault}"] if fault_in else []
    flags += [f'-DFAULT_ON="GPU-{on}"'] if on is not None else []
    return doubles.shared_object(soname, _SOURCE + source, "-nostdlib", "-fno-stack-protector", *flags)


def library(component, version=None, **fault):
    """A tarball's files."""
    version = version or VERSIONS[component]
    major, minor, patch = map(int, version.split(".")[:3])
    told = (
        f"int {component}GetProperty(int i, int *v) {{ int p[] = {{{major}, {minor}, {patch}}}; *v = p[i]; return 0; }}"
    )
    told += f"size cudnnGetVersion(void) {{ return {major * 10000 + minor * 100 + patch}; }}"
    content = computing(f"lib{component}.so.{major}", told, **fault)
    return doubles.chain(f"lib{component}", f"{major}.{minor}.{patch}", content)


def driver(gpus=1, busy=(), version="550.54.15", capability="8.0", **fault):
    """Files for a folder that holds `bin` and `lib`. GPU n has the UUID GPU-n."""

    def rows(template, numbers=range(gpus)):
        return "".join(f"echo '{template.format(number)}';" for number in numbers)

    smi = f"""#!/bin/sh
case "$1" in
  --query-gpu=index*) {rows("{0}, GPU-{0}, A double, 0")} ;;
  --query-gpu=pci*) {rows("00000000:00:1{0}.0, A double, 1024 MiB, " + f"{version}, {capability}")} ;;
  --query-compute-apps*) {rows("GPU-{0}, 4242", busy)} ;;
esac
"""
    return {
        "bin/nvidia-smi": smi.replace("; ;;", " ;;").encode(),
        "lib/libcuda.so.1": computing("libcuda.so.1", **fault),
    }
