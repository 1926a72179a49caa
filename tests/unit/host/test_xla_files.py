"""ptxas and libdevice, where XLA looks. A script stands in for ptxas."""

import hashlib
import os
import subprocess

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._store.request import StoreRequest, archive_from
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.store import Store
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.transaction import converge
from lab import doubles

LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
NVCC = {"bin/ptxas": b"#!/bin/sh\necho release 12.5, V12.5.82", "bin/nvcc": b"", LIBDEVICE: b"BC", "include/a.h": b""}


@pytest.mark.parametrize("name", ["store", "a store"])
def test_env_sh_tells_xla_and_keeps_the_jobs_own_flags(tmp_path, name):
    archive, root = tmp_path / "nvcc.tar.xz", tmp_path / name / "generations/1"
    archive.write_bytes(doubles.tarball(NVCC))
    item = {"component": "ptxas", "version": "12.5.82", "cuda": "12.5.1", "url": archive.as_uri()}
    item["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    store = Store(str(tmp_path / name))
    converge(store, StoreRequest([archive_from(item)], system_wide=False), check_mode=False)

    script = '. "$0/env.sh"; echo "$XLA_FLAGS"; echo "$CUDA_ROOT"; command -v ptxas; echo "${CUDA_HOME:-none}"'
    said = subprocess.check_output(["/bin/sh", "-c", script, root], text=True, env={"XLA_FLAGS": "--own"})
    folder = f'"{root}"' if " " in name else root
    assert said.splitlines() == [f"--xla_gpu_cuda_data_dir={folder} --own", str(root), f"{root}/bin/ptxas", "none"]
    assert (root / "xla" / LIBDEVICE).read_bytes() == b"BC"
    assert os.listdir(root / "bin") == ["ptxas"]
    assert converge(store, StoreRequest(system_wide=False), check_mode=True).changes == []
