"""`readers.py elf|cache SECONDS`, under atheris: `make fuzz`. An input that it finds belongs in tests/unit/host."""

import os
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ansible_collections"], enable_loader_override=False):
    from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.cache import parse_cache
    from lab.readers import read_elf

from lab import doubles, venvs
from lab.cache import CACHE

FILE = os.memfd_create("input")


def elf(data):
    os.ftruncate(FILE, 0)
    os.pwrite(FILE, data, 0)
    read_elf(f"/proc/self/fd/{FILE}")


def cache(data):
    parse_cache(data, "x86_64")


def seeds(reader):
    if reader == "cache":
        return [Path("/etc/ld.so.cache").read_bytes()]
    provider = venvs.versioned("libnvJitLink.so.12", "V1", "symbol")
    sysv = doubles.shared_object("libold.so.1", "int cudnn_graph_version;", "-Wl,--hash-style=sysv")
    graph = doubles.cudnn("9.3.0.75")["lib/libcudnn_graph.so.9.3.0"]
    return [provider, venvs.using("libcusparse.so.12", "symbol", provider), sysv, graph]


reader, seconds = sys.argv[1:]
corpus = doubles.write_tree(CACHE / "fuzz" / reader, {f"seed{n}": seed for n, seed in enumerate(seeds(reader))})
limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=512", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], str(corpus), *limits, "-verbosity=0", "-print_final_stats=1"], globals()[reader])
atheris.Fuzz()
