"""Installing and removing wheels as pip would. A wheel holds only files, so nothing in it needs to run."""

from __future__ import annotations

import base64
import csv
import encodings.cp437  # noqa: F401 - for zipfile, while this process can still read its own Python
import hashlib
import io
import os
import re
import shlex
import zipfile
import zlib
from typing import IO, Iterator

from .._discovery.distributions import Site, canonical
from .._errors import GpuFleetError
from .._model.environment import NOT_PIPS
from .._system.files import flush, is_within, parts_of, read_text
from .swap import Swap, compiled_from

_SHARED = "nvidia/__init__.py"  # all of NVIDIA's wheels have it
_LONGEST_FIRST_LINE = 127  # the longest shebang line that every kernel reads
_ENTRY_POINT = re.compile(r"(?m)^\s*(\w[\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)")


def remove(swap: Swap, site: str, project: str) -> None:
    """Removes every record of the project, since an overwritten install leaves its record behind."""
    for record in (it for it in Site(site).distributions if it.name == project):
        if record.installer() in NOT_PIPS:
            raise GpuFleetError(
                f"{record.folder} belongs to {record.installer()}, so it was left alone. Use the finding's fix."
            )
        for row in filter(None, csv.reader(read_text(f"{record.folder}/RECORD", 64 << 20).splitlines())):
            path = os.path.normpath(os.path.join(site, row[0]))
            is_shared = os.path.dirname(path) in (f"{site}/nvidia", f"{site}/nvidia/__pycache__")
            if is_within(path, swap.prefix) and not (is_shared or os.path.isdir(path)):
                for file in (path, *compiled_from(path)):
                    swap.take_away(file, project)
        for folder, _, files in os.walk(record.folder):
            for file in files:
                swap.take_away(f"{folder}/{file}", project)


def install(swap: Swap, site: str, python: str, file: IO[bytes]) -> None:
    """`python` is the interpreter that its scripts are to start."""
    try:
        with zipfile.ZipFile(file) as wheel:
            _unpack(wheel, swap, site, python)
    except (zipfile.BadZipFile, zlib.error, EOFError, StopIteration) as error:
        raise GpuFleetError(f"The wheel for {site} is not sound ({error}). Clear gpu_cache_dir.") from error


class _Files:
    """The staged files of one wheel, with their rows for RECORD."""

    def __init__(self, swap: Swap, site: str, project: str) -> None:
        self.swap, self.site, self.project = swap, site, project
        self.rows: dict[str, tuple[str, str]] = {}

    def write(self, path: str, content: IO[bytes], *, is_program: bool = False) -> None:
        if not is_within(path, self.swap.prefix):
            raise GpuFleetError(f"A wheel would write {path}, outside {self.swap.prefix}. Use the finding's fix.")
        place, digest = self.swap.stage(path, self.project), hashlib.sha256()
        with open(place, "wb") as copy:
            for block in iter(lambda: content.read(1 << 20), b""):
                digest.update(block)
                copy.write(block)
        os.chmod(place, 0o755 if is_program else 0o644)
        flush(place)
        encoded = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
        self.rows[os.path.relpath(path, self.site)] = f"sha256={encoded}", str(os.path.getsize(place))

    def write_record(self, folder: str) -> None:
        text = io.StringIO()
        rows = {**self.rows, f"{folder}/RECORD": ("", "")}
        csv.writer(text, lineterminator="\n").writerows((name, *rest) for name, rest in rows.items())
        self.write(f"{self.site}/{folder}/RECORD", io.BytesIO(text.getvalue().encode()))


def _unpack(wheel: zipfile.ZipFile, swap: Swap, site: str, python: str) -> None:
    members = {"/".join(parts_of(item.filename)): item for item in wheel.infolist() if not item.is_dir()}
    record = next(name for name in members if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)).partition("/")[0]
    project = canonical(record.partition("-")[0])
    remove(swap, site, project)
    files, homes = _Files(swap, site, project), _homes(site, project, is_target=site == swap.prefix)
    for name, member in _installed_members(members, record, site):
        data = re.fullmatch(r"[^/]+\.data/([a-z]+)/(.+)", name, re.DOTALL)
        kind, rest = (data[1], data[2]) if data else ("purelib", name)
        if kind not in homes:
            raise zipfile.BadZipFile(f"it has the unknown folder {name}")
        with wheel.open(member) as content:
            if kind == "scripts":
                files.write(
                    f"{homes[kind]}/{rest}", io.BytesIO(with_interpreter(content.read(), python)), is_program=True
                )
            else:
                files.write(f"{homes[kind]}/{rest}", content, is_program=bool(member.external_attr >> 16 & 0o111))
    entry_points = members.get(f"{record}/entry_points.txt")
    for name, script in entry_point_scripts(wheel.read(entry_points).decode() if entry_points else "", python):
        files.write(f"{homes['scripts']}/{name}", io.BytesIO(script), is_program=True)
    files.write(f"{site}/{record}/INSTALLER", io.BytesIO(b"gpufleet.cuda\n"))
    files.write_record(record)


def _installed_members(
    members: dict[str, zipfile.ZipInfo], record: str, site: str
) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    for name, member in members.items():
        if name != f"{record}/RECORD" and not (name == _SHARED and os.path.exists(f"{site}/{name}")):
            yield name, member


def _homes(site: str, project: str, *, is_target: bool) -> dict[str, str]:
    """Where each part of a wheel's .data folder goes. As with `pip install --target`, a plain folder takes them all."""
    pythons = os.path.dirname(site)
    base = site if is_target else os.path.dirname(os.path.dirname(pythons))
    include = "include/site" if os.path.exists(f"{base}/pyvenv.cfg") else "include"
    headers = f"{base}/{include}/{os.path.basename(pythons)}/{project}"
    return {"purelib": site, "platlib": site, "scripts": f"{base}/bin", "data": base, "headers": headers}


def with_interpreter(script: bytes, python: str) -> bytes:
    """A wheel marks the scripts that are for the environment's own Python by `#!python`."""
    return _first_line(python) + script.partition(b"\n")[2] if script.startswith(b"#!python") else script


def entry_point_scripts(entry_points: str, python: str) -> Iterator[tuple[str, bytes]]:
    for section in re.findall(r"(?ms)^\[(?:console|gui)_scripts\](.*?)(?=^\[|\Z)", entry_points):
        for name, module, function in _ENTRY_POINT.findall(section):
            imports = f"import sys\nfrom {module} import {function.partition('.')[0]}\n"
            yield (
                name,
                _first_line(python) + f'{imports}\nif __name__ == "__main__":\n    sys.exit({function}())\n'.encode(),
            )


def _first_line(python: str) -> bytes:
    if len(python) < _LONGEST_FIRST_LINE and not re.search(r"\s", python):
        return os.fsencode(f"#!{python}\n")
    # To the shell the second line starts Python, and to Python it is a string.
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n")
