"""ROOT/.hosts: the hosts that mount the stacks, for the runs that leave some out. docs/clusters.md describes it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import secrets
import urllib.parse
from typing import Sequence

from ._errors import GpuFleetError
from ._files import is_within, link_target, list_folder, read_text
from ._model.mounts import Mount, Mounter
from ._mount_table import mounted
from ._records import reading_record

FOLDER = ".hosts"
FORMAT = 1
_ADVICE = "Or delete it, and run stacks.yml with that host in the run."
_ON_A_DISK = re.compile(r"ext[234]|xfs|btrfs|zfs|f2fs|overlay|tmpfs")


def record_file(root: str, host: str) -> str:
    return os.path.join(root, FOLDER, f"{urllib.parse.quote(host, safe='')}.json")


def describe_mount(root: str, host: Mounter, *, with_recorded: bool) -> Mount:
    nearest, folder = _nearest(root), os.path.join(root, FOLDER)
    names = [name for name in list_folder(folder) if name.endswith(".json")] if with_recorded else []
    return {
        "root": root,
        "id": link_target(f"{folder}/id"),
        "local_to": read_text("/proc/sys/kernel/random/boot_id").strip() if _is_on_a_disk(nearest) else None,
        "exists": os.path.isdir(root),
        "writable": _is_writable(root),
        "host": host,
        "recorded": [read_mounter(os.path.join(folder, name)) for name in names],
    }


def read_mounter(path: str) -> Mounter:
    with reading_record(path, FORMAT, _ADVICE) as data:
        system, driver = data["os"], data["driver"]
        return {
            "name": str(data["name"]),
            "os": {
                "id": system["id"],
                "version": system["version"],
                "architecture": str(system["architecture"]),
                "glibc": system["glibc"] and str(system["glibc"]),
            },
            "driver": driver and str(driver),
            "capabilities": [str(it) for it in data["capabilities"]],
        }


def record(root: str, mounters: Sequence[Mounter]) -> None:
    """Marks the folder and notes these hosts in it. A host that cannot write there leaves that to the others."""
    if not _is_writable(root):
        return
    umask = os.umask(0o022)  # every user's shell reads the stacks
    try:
        os.makedirs(os.path.join(root, FOLDER), exist_ok=True)
        # Of hosts that come at once, one makes the link, and all read it whole. That also holds on NFS.
        with contextlib.suppress(FileExistsError):
            os.symlink(secrets.token_hex(16), os.path.join(root, FOLDER, "id"))
        for mounter in mounters:
            _write(record_file(root, mounter["name"]), json.dumps({"format": FORMAT, **mounter}, indent=1) + "\n")
    except OSError as error:
        raise GpuFleetError(f"{error}. Mend that on the host, or choose another gpu_stacks_root.") from error
    finally:
        os.umask(umask)


def _write(path: str, text: str) -> None:
    if read_text(path) != text:
        draft = f"{path}.{secrets.token_hex(4)}"  # no lock is held, so no two hosts may share a draft
        try:
            with open(draft, "x") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)


def _nearest(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def _is_writable(root: str) -> bool:
    return os.path.isdir(_nearest(root)) and os.access(_nearest(root), os.W_OK)


def _is_on_a_disk(folder: str) -> bool:
    kinds = {point: kind for point, kind in mounted() if is_within(folder, point)}
    kind = kinds[max(kinds, key=len)] if kinds else ""
    return bool(_ON_A_DISK.fullmatch(kind)) and not os.statvfs(folder).f_flag & os.ST_RDONLY
