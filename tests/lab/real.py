"""NVIDIA's real libraries, from its wheels. The tarballs are synthetic packaging of them, in NVIDIA's layout."""

import re
import subprocess
import sys
import tarfile
import zipfile

from .cache import cached, run, tool


def wheel(requirement):
    def download(folder):
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "-d", folder, requirement)

    return next(cached(f"wheels/{requirement}", download).glob("*.whl"))


def tarball(requirement, *, one_block=False):
    """In blocks of 24 MiB, as xz writes with threads, or in one, as it does without."""
    blocks = ["-T1"] if one_block else ["-T0", "--block-size=24MiB"]
    project, version = requirement.split("==")
    file_version = ".".join(version.split(".")[:3]) if "cudnn" in project else version

    def repack(folder):
        with open(folder / "archive.tar.xz", "wb") as output, zipfile.ZipFile(source) as members:
            xz = subprocess.Popen([tool("xz"), "-0", *blocks], stdin=subprocess.PIPE, stdout=output)
            with xz, tarfile.open(fileobj=xz.stdin, mode="w|", bufsize=1 << 20) as archive:
                for member in members.infolist():
                    if member.filename.startswith("nvidia/") and not member.filename.endswith((".py", "/")):
                        _add(archive, members, member, f"{project}-{version}-archive", file_version)
        assert xz.returncode == 0

    source = wheel(requirement)
    return cached(f"tarballs/{requirement}{'-one-block' if one_block else ''}", repack) / "archive.tar.xz"


def _add(archive, members, member, top, version):
    name = f"{top}/{member.filename.split('/', 2)[2]}"
    links = {}
    library = re.fullmatch(r"(.*/lib/[^/]+\.so)\.([0-9]+)[.0-9]*", name)
    if library and library[2] == version.split(".")[0]:
        links = {library[1]: name, name: f"{library[1]}.{version}"}
        name = links[name]
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = member.file_size, member.external_attr >> 16 & 0o777
    archive.addfile(entry, members.open(member))
    for link, target in links.items():
        entry = tarfile.TarInfo(link)
        entry.type, entry.linkname = tarfile.SYMTYPE, target.rpartition("/")[2]
        archive.addfile(entry)


def unpacked(*requirements):
    """One folder with the `lib` and `include` of all these wheels, and the libX.so names."""

    def unpack(folder):
        for source in sources:
            with zipfile.ZipFile(source) as members:
                for member in members.infolist():
                    found = re.fullmatch(r"nvidia/[^/]+/((?:include|lib)/.*[^/])", member.filename)
                    if found and not found[1].endswith(".py"):
                        member.filename = found[1]
                        members.extract(member, folder)
        for library in folder.glob("lib/*.so.*"):
            link = library.with_name(library.name.partition(".")[0] + ".so")
            if not link.exists():
                link.symlink_to(library.name)

    sources = [wheel(requirement) for requirement in requirements]
    return cached(f"unpacked/{requirements[0]}+{len(requirements) - 1}", unpack)


def member(requirement, name):
    with zipfile.ZipFile(wheel(requirement)) as members:
        return members.read(next(path for path in members.namelist() if path.endswith(f"/{name}")))


def cuda(major):
    """The four math libraries and the headers that those include."""
    return unpacked(*(f"nvidia-{name}" for name in _CUDA[major].split()))


_CUDA = {
    11: "cublas-cu11==11.10.3.66 cusparse-cu11==11.7.4.91 cusolver-cu11==11.4.0.1 curand-cu11==10.2.10.91 "
    "cuda-runtime-cu11==11.7.99 cuda-nvcc-cu11==11.7.99",
    12: "cublas-cu12==12.4.5.8 cusparse-cu12==12.3.1.170 cusolver-cu12==11.6.1.9 curand-cu12==10.3.5.147 "
    "cuda-runtime-cu12==12.4.127 cuda-nvcc-cu12==12.4.131 cuda-cccl-cu12==12.6.77 nvjitlink-cu12==12.4.127",
    13: "cublas==13.1.0.3 cusparse==12.6.3.3 cusolver==12.0.4.66 curand==10.4.0.35 "
    "cuda-runtime==13.0.96 cuda-crt==13.0.88 cuda-cccl==13.0.85 nvjitlink==13.0.88",
}
