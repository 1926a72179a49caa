"""The operating system."""

from __future__ import annotations

import os
import platform
import re

from .._files import read_text


def describe_os(root: str = "") -> dict[str, str | None]:
    text = read_text(f"{root}/etc/os-release") or read_text(f"{root}/usr/lib/os-release")
    release = {name: value.strip().strip("\"'") for name, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}
    return {
        "id": release.get("ID"),
        "version": release.get("VERSION_ID"),
        "architecture": platform.machine(),
        "glibc": _glibc_version(),
    }


def _glibc_version() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):  # another C library, such as musl
        return None
