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
