"""Installing and removing NVIDIA's wheels as pip would. They hold only files, so nothing needs to run."""

from __future__ import annotations

import csv
import encodings.cp437  # noqa: F401 - for zipfile, while this process can still read its own Python
import os
import shutil
import zipfile
import zlib
from typing import IO

from .._discovery.distributions import canonical
from .._errors import GpuFleetError
from .._files import flush, is_within, list_folder, read_text, replace_text
from .._transfer.members import parts_of
from .swap import Swap


def remove(swap: Swap, site: str, project: str) -> None:
    for name in list_folder(site):
        if name.endswith(".dist-info") and canonical(name.partition("-")[0]) == project:
            record = f"{site}/{name}"
            installer = read_text(f"{record}/INSTALLER").strip()
            if installer in ("conda", "debian", "dpkg", "rpm"):
                raise GpuFleetError(f"{record} belongs to {installer}, so it was left alone. Use the finding's fix.")
            for row in filter(None, csv.reader(read_text(f"{record}/RECORD").splitlines())):
                path = os.path.normpath(os.path.join(site, row[0]))
                is_shared = os.path.dirname(path) in (f"{site}/nvidia", f"{site}/nvidia/__pycache__")
                if is_within(path, swap.prefix) and not (is_shared or os.path.isdir(path)):
                    swap.take_away(path)
            for folder, _, files in os.walk(record):
                for file in files:
                    swap.take_away(f"{folder}/{file}")


def install(swap: Swap, site: str, file: IO[bytes]) -> None:
    try:
        with zipfile.ZipFile(file) as wheel:
            members = {"/".join(parts_of(item.filename)): item for item in wheel.infolist() if not item.is_dir()}
            record = next(name for name in members if name.endswith(".dist-info/METADATA")).partition("/")[0]
            remove(swap, site, canonical(record.partition("-")[0]))
            for name, member in members.items():
                if name == "nvidia/__init__.py" and os.path.exists(f"{site}/{name}"):  # all of NVIDIA's wheels have it
                    continue
                place = swap.stage(f"{site}/{name}")
                with wheel.open(member) as content, open(place, "wb") as copy:
                    shutil.copyfileobj(content, copy, 1 << 20)
                os.chmod(place, 0o755 if member.external_attr >> 16 & 0o111 else 0o644)
                flush(place)
    except (zipfile.BadZipFile, zlib.error, EOFError, StopIteration) as error:
        raise GpuFleetError(f"The wheel for {site} is not sound ({error}). Clear gpu_cache_dir.") from error
    listing = swap.stage(f"{site}/{record}/RECORD")
    replace_text(listing, f"{read_text(listing).rstrip()}\n{record}/INSTALLER,,\n")
    replace_text(swap.stage(f"{site}/{record}/INSTALLER"), "gpufleet.cuda\n")
