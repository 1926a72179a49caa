"""What this host mounts, and what it exports by NFS."""

from __future__ import annotations

import os
import re

from ._files import read_bytes

_NFS_EXPORTS = "/var/lib/nfs/etab"


def mounted() -> list[tuple[str, str]]:
    """Each folder with the kind of its file system. A later mount hides an earlier one."""
    rows = [os.fsdecode(line).split(" ") for line in read_bytes("/proc/self/mounts").splitlines()]
    return [(unescaped(row[1]), row[2]) for row in rows if len(row) > 2]


def exported() -> list[str]:
    return [unescaped(os.fsdecode(line.split()[0])) for line in read_bytes(_NFS_EXPORTS).splitlines() if line.strip()]


def unescaped(field: str) -> str:
    """These tables write a space as \\040."""
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), field)
