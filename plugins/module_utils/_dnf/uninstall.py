"""Takes our entry out of dnf's repositories, with its key and its caches."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil

from .._errors import GpuFleetError
from .._files import read_bytes
from .._model.removal import Removal
from .._packages import keys
from .._packages.repository import apply, described, only_changed
from .._processes import run
from . import versionlock
from .commands import CACHE, OUR_ENTRY, OUR_ID, OUR_KEY, DnfError
from .database import query
from .repository import CERTIFICATES

_HASH = "[0-9a-f]" * 16
_FOLDERS = [f"{CACHE}/{OUR_ID}-{_HASH}", f"/var/lib/dnf/repos/{OUR_ID}-{_HASH}"]
_FILES = [f"{CACHE}/{OUR_ID}.solv", f"{CACHE}/{OUR_ID}-*.solvx"]


def remove_source(*, check_mode: bool) -> Removal:
    imported, edits = _imported_keys(), only_changed(dict.fromkeys([OUR_ENTRY, CERTIFICATES, OUR_KEY], b""))
    if not check_mode:
        failure = run(["rpm", "--erase", "--allmatches", *imported], 600).failure if imported else None
        if failure:
            raise DnfError("cannot remove NVIDIA's key", f"rpm {failure}")
        for folder in (folder for pattern in _FOLDERS for folder in glob.glob(pattern)):
            shutil.rmtree(folder)
        for file in (file for pattern in _FILES for file in glob.glob(pattern)):
            os.unlink(file)
        apply(edits)
        if edits:
            versionlock.tidy_if_blank()
        for path in edits.keys() - {OUR_ENTRY}:
            with contextlib.suppress(OSError):  # a folder that is empty now was made for that file
                os.removedirs(os.path.dirname(path))
    return Removal([*(f"remove the key {name} from rpm" for name in imported), *described(edits)])


def _imported_keys() -> list[str]:
    """A key that rpm had before we wrote its file is someone else's. rpm names a key for the end of its fingerprint."""
    with contextlib.suppress(GpuFleetError, FileNotFoundError):
        written, ours = int(os.path.getmtime(OUR_KEY)), keys.fingerprints(keys.binary(read_bytes(OUR_KEY)))
        return [
            f"gpg-pubkey-{version}-{release}"
            for version, release, imported in query("%{VERSION}\t%{RELEASE}\t%{INSTALLTIME}\n", ["gpg-pubkey"])
            if int(imported) >= written and any(it.endswith(version.upper()) for it in ours)
        ]
    return []
