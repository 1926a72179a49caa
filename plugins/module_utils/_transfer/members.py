"""The names of an archive's members, which may be anyone's."""

from __future__ import annotations

from .._errors import DamagedArchiveError


def parts_of(name: str) -> list[str]:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise DamagedArchiveError(f"its member {name!r} would land outside the store")
    return parts
