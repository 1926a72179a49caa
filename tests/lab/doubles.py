"""Doubles of NVIDIA's libraries and archives: tiny shared objects with the real names, links and version calls.

They serve tests of layout and flow. What depends on NVIDIA's own code is tested with real.py.
"""

import hashlib
import io
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .cache import run, tool


class Link(NamedTuple):
    target: str


@lru_cache(maxsize=None)
def compile_c(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.c").write_text(source)
        run(tool("gcc", "cc"), "a.c", "-o", "out", *flags, cwd=folder)
        return Path(folder, "out").read_bytes()


def shared_object(soname, source="", *flags):
    return compile_c(source or "int unused;", "-shared", "-fPIC", f"-Wl,-soname,{soname}", *flags)


def needing(soname, needed, source="", *flags):
    """A shared object with NEEDED entries for libraries that need not exist."""
    with tempfile.TemporaryDirectory() as folder:
        for name in needed:
            Path(folder, name).write_bytes(shared_object(name))
        return shared_object(soname, source, "-Wl,--no-as-needed", *(f"{folder}/{name}" for name in needed), *flags)


def chain(stem, version, content):
    major = version.split(".")[0]
    return {
        f"lib/{stem}.so.{version}": content,
        f"lib/{stem}.so.{major}": Link(f"{stem}.so.{version}"),
        f"lib/{stem}.so": Link(f"{stem}.so.{major}"),
    }


def cudnn(version, reports=None):
    """A tarball's files. Like the real one, the main library opens a sub-library late and asks it the version."""
    short = ".".join(version.split(".")[:3])
    major, minor, patch = map(int, (reports or version).split(".")[:3])
    number = major * (10000 if major > 8 else 1000) + minor * 100 + patch
    part = "graph" if major > 8 else "ops_infer"
    part_source = f"""
        const int cudnn_{part}_version = {major << 16 | minor << 8 | patch};
        unsigned long cudnnGetVersion(void) {{ return {number}; }}"""
    main_source = f"""
        void *dlopen(const char *, int), *dlsym(void *, const char *);
        unsigned long cudnnGetVersion(void) {{
            void *part = dlopen("libcudnn_{part}.so.{major}", 2);
            return part ? ((unsigned long (*)(void))dlsym(part, "cudnnGetVersion"))() : 0;
        }}"""
    # With no libc to link against, the doubles load on hosts whose glibc is older than this machine's.
    flags = ("-nostdlib", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    header = f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n"
    return {
        **chain("libcudnn", short, shared_object(f"libcudnn.so.{major}", main_source, *flags)),
        **chain(f"libcudnn_{part}", short, shared_object(f"libcudnn_{part}.so.{major}", part_source, *flags)),
        f"lib/libcudnn_static_v{major}.a": b"!<arch>\n",
        "lib/libcudnn_static.a": Link(f"libcudnn_static_v{major}.a"),
        "include/cudnn.h": b'#include "cudnn_version.h"\nunsigned long cudnnGetVersion(void);\n',
        "include/cudnn_version.h": header.encode(),
        "LICENSE": b"A test double.\n",
    }


def math_library(name, version, needed=()):
    """cuBLAS, cuSPARSE and their like."""
    parts = version.split(".")
    source = f"int {name}GetProperty(int i, int *v) {{ int p[] = {{{', '.join(parts)}}}; *v = p[i]; return 0; }}"
    return {
        **chain(f"lib{name}", version, needing(f"lib{name}.so.{parts[0]}", needed, source, "-nostdlib")),
        f"lib/stubs/lib{name}.so": shared_object(f"lib{name}.so.{parts[0]}"),
        f"include/{'cublas_v2' if name == 'cublas' else name}.h": b"\n",
        f"pkg-config/{name}.pc": b"cudaroot=/usr/local/cuda\nlibdir=${cudaroot}/targets/x86_64-linux/lib\n",
        "LICENSE": b"Another test double.\n",
    }


def tar(files, top="double-archive"):
    """Values are bytes, a Link, or a ready TarInfo. Modes are private, to show that the installer sets its own."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo(f"{top}/{name}")
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
            elif isinstance(content, bytes):
                member.size, member.mode = len(content), 0o700 if name.startswith("bin/") else 0o600
            archive.addfile(member, io.BytesIO(content) if member.size else None)
    return buffer.getvalue()


def tarball(files):
    return lzma.compress(tar(files), preset=0)


def as_in_a_wheel(files):
    """Only libX.so.N and the headers."""
    kept = {name: content for name, content in files.items() if name.startswith("include/")}
    for name, content in files.items():
        if isinstance(content, Link) and ".so." in name:
            kept[name] = files[f"lib/{content.target}"]
    return kept


def write_wheel(folder, project, version, files, tag="manylinux2014_x86_64"):
    name = f"{project.replace('-', '_')}-{version}"
    path = Path(folder, f"{name}-py3-none-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for file, content in {**as_in_a_wheel(files), "__init__.py": b"", "lib/__init__.py": b""}.items():
            wheel.writestr(f"nvidia/{project.split('-')[1]}/{file}", content)
        wheel.writestr(f"{name}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n")
        wheel.writestr(f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: py3-none-{tag}\n")
        wheel.writestr(f"{name}.dist-info/License.txt", "A test double.\n")
        record = "".join(f"{item.filename},,{item.file_size}\n" for item in wheel.infolist())
        wheel.writestr(f"{name}.dist-info/RECORD", record)
    return path


def write_tree(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or path.exists():
            path.unlink()
        if isinstance(content, Link):
            path.symlink_to(content.target)
        elif isinstance(content, Path):
            shutil.copyfile(content, path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(root)


def write_deb(path, control, files):
    """Files are as for write_tree. Those under DEBIAN/ are the package's scripts."""
    fields = {"Architecture": "amd64", "Maintainer": "Tests <tests@example.org>", **control, "Description": "A double"}
    with tempfile.TemporaryDirectory() as folder:
        text = "".join(f"{name}: {value}\n" for name, value in fields.items())
        root = write_tree(folder, {**files, "DEBIAN/control": text})
        for script in [root, *root.glob("DEBIAN/p*"), *root.glob("**/bin/*")]:
            script.chmod(0o755)
        run(tool("dpkg-deb"), "-Znone", "--root-owner-group", "--build", root, path)
    return Path(path)


def contents(*folders):
    """The digest of every file and the target of every link, without byte code and the records of repairs."""
    found = {}
    for folder in folders:
        for place, names, files in os.walk(folder):
            names[:] = [it for it in names if it not in ("__pycache__", ".gpufleet-repair")]
            for path in (Path(place, it) for it in names + files if it != ".lock"):
                if path.is_symlink() or path.is_file():
                    found[str(path)] = (
                        os.readlink(path) if path.is_symlink() else hashlib.sha256(path.read_bytes()).hexdigest()
                    )
    return found
