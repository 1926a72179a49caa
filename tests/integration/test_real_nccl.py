"""NVIDIA's real NCCL, on a host that has a C compiler and none of CUDA's headers."""

import tempfile
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._model.check import Installed
from ansible_collections.gpufleet.cuda.plugins.module_utils._probes import samples
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.request import StoreRequest, archive_from
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.store import Store
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.transaction import converge
from lab import real
from lab.cache import CACHE
from lab.mirror import digest


@pytest.fixture(scope="module")
def nccl():
    wheel = real.wheel("nvidia-nccl-cu12==2.32.7")
    item = {"component": "nccl", "version": "2.32.7", "cuda": "12", "path": str(wheel), "sha256": digest(wheel)}
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        converge(Store(f"{folder}/store"), StoreRequest([archive_from(item)], system_wide=False), check_mode=False)
        yield Installed("nccl", "2.32.7", f"{folder}/store/generations/1/lib64", system_wide=False)


@pytest.mark.parametrize(
    ("addition", "status", "words"),
    [
        ("", "passed", "type names supplied since this host lacks its headers; header and library are both 2.32.7"),
        ("#include <cuda_fp2.h>\nvoid later(cudaNovelty_t, CUmemPool);", "passed", "both 2.32.7"),
        ("struct later { dim3 grid; };", "skipped", "stand-ins for CUDA's headers"),
    ],
)
def test_whatever_its_header_takes_from_cuda_the_sample_does_not_fail(nccl, monkeypatch, addition, status, words):
    monkeypatch.setattr(samples, "_cuda_headers", lambda _: None)
    header = Path(nccl.folder).parent / "include/nccl.h"
    original = header.read_text()
    header.write_text(f"{original}\n{addition}\n")
    check = samples.sample_check(nccl, [], 120)
    header.write_text(original)
    assert (check.status, check.blames) == (status, None), check.detail
    assert words in check.detail
