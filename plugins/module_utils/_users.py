"""The host's users, as far as running something as one of them takes."""

from __future__ import annotations

import os
import pwd
from dataclasses import dataclass
from typing import Sequence

NOBODY = 65534


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    groups: Sequence[int]

    def become(self) -> None:
        os.setgroups(self.groups)
        os.setgid(self.gid)
        os.setuid(self.uid)


def user_with_id(uid: int) -> User | None:
    """None, which stands for this process's own user, where there is no need or no right to change."""
    if os.geteuid() != 0 or uid == 0:
        return None
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return User(uid, NOBODY, [])
    return User(uid, entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid))
