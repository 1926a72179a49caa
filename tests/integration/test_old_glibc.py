"""NVIDIA's real cuDNN under glibc 2.28, which Debian 10 has. The stand-in for Debian 10 has 2.31."""

import json
import os
import tempfile

import pytest

from lab import images, real
from lab.cache import CACHE, CHECKOUT, Unavailable, cached, run, tool

# The C library is conda-forge's copy of EL 8's build. The C++ library and zlib are conda-forge's own.
JAIL = """
set -e; cd "$0"; mkdir lib64 python cudnn plugins proc dev tmp; chmod 755 .
cp -a "$1"/x86_64-conda-linux-gnu/sysroot/lib64/*.so* lib64
cp -a "$1"/lib/libz.so* "$1"/lib/libstdc++.so* "$1"/lib/libgcc_s.so* lib64
mount --bind -o ro "$1" python; mount --bind -o ro "$2" cudnn; mount --bind -o ro "$3" plugins
mount -t proc proc proc; for name in null urandom; do touch dev/$name; mount --bind /dev/$name dev/$name; done
exec chroot . /python/bin/python3.7 -B -c "$4" "$5"
"""
CHECK = """
import json, os, sys
from plugins.module_utils._model.check import Installed
from plugins.module_utils._probes.load import load_check
check = load_check(Installed("cudnn", sys.argv[1], "/cudnn", system_wide=False))
print(json.dumps([os.confstr("CS_GNU_LIBC_VERSION"), check.status, check.detail]))
"""


@pytest.mark.parametrize("version", ["8.9.7.29", "9.3.0.75"])
def test_real_cudnn_passes_the_load_check_under_glibc_2_28(version):
    if os.geteuid() != 0:
        raise Unavailable("chroot needs root")
    system = cached("glibc2.28", lambda it: images.conda_python("3.7", it / "env", "sysroot_linux-64=2.28")) / "env"
    libraries = real.unpacked(f"nvidia-cudnn-cu12=={version}") / "lib"

    with tempfile.TemporaryDirectory(dir=CACHE) as root:
        arguments = root, system, libraries, CHECKOUT / "plugins", CHECK, version
        glibc, status, detail = json.loads(run(tool("unshare"), "--mount", "sh", "-c", JAIL, *arguments))

    assert (glibc, status) == ("glibc 2.28", "passed"), detail
    assert f"reports {version[:5]}" in detail
