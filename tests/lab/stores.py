"""A rootless store in a folder of the test's own, filled with doubles."""

import hashlib
import os
import subprocess
import sys

from ansible_collections.gpufleet.cuda.plugins.module_utils._store.request import StoreRequest, archive_from
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.store import Store
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.transaction import converge, roll_back

from . import doubles


class StoreBench:
    def __init__(self, folder, prefix="new folder/store", **options):
        self.folder, self.prefix, self.options = folder, folder / prefix, options
        self.store = Store(str(self.prefix))

    def archive(self, version, component="cudnn", files=None, **options):
        files = files or (doubles.cudnn(version) if component == "cudnn" else doubles.math_library(component, version))
        file = self.folder / f"{component}-{version}.tar.xz"
        file.write_bytes(doubles.tarball(files))
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        item = {"component": component, "version": version, "cuda": "12", "url": file.as_uri(), "sha256": sha256}
        return archive_from({**item, **options})

    def install(self, *archives, check_mode=False, **options):
        archives = [self.archive(item) if isinstance(item, str) else item for item in archives]
        return converge(
            self.store, StoreRequest(archives, system_wide=False, **{**self.options, **options}), check_mode=check_mode
        )

    def roll_back(self, run="", check_mode=False):
        return roll_back(self.store, StoreRequest(system_wide=False, run=run), check_mode=check_mode)

    def shell(self, command):
        script = f'. "$0/current/env.sh" && {command}'
        return subprocess.check_output(["sh", "-c", script, self.prefix], text=True, env={"PATH": os.environ["PATH"]})

    def version(self, major=9):
        code = f"import ctypes; print(ctypes.CDLL('libcudnn.so.{major}').cudnnGetVersion())"
        return int(self.shell(f'"{sys.executable}" -c "{code}"'))

    def generations(self):
        return sorted(os.listdir(self.prefix / "generations"))

    def snapshot(self):
        return {path: path.read_bytes() if path.is_file() else None for path in self.prefix.rglob("*")}


def compiler(version):
    """A script stands in for nvcc."""
    return {"bin/nvcc": f"#!/bin/sh\necho Cuda compilation tools, release {version[:4]}, V{version}".encode()}
