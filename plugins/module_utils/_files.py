"""Reading files that anyone may have planted, and writing files that must survive a crash."""

from __future__ import annotations

import errno
import hashlib
import os
import stat

TEXT_LIMIT = 8 << 20


def open_regular(path: str) -> int:
    """Open for reading. Opening a FIFO would block and opening a device can act, so both are refused first."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "not a regular file", path)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)


def read_bytes(path: str, limit: int = TEXT_LIMIT) -> bytes:
    """The start of a file, or nothing if it cannot be read."""
    try:
        with os.fdopen(open_regular(path), "rb") as file:
            return file.read(limit) or b""
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = TEXT_LIMIT) -> str:
    return read_bytes(path, limit).decode("utf-8-sig", "replace")


def list_folder(path: str) -> list[str]:
    """Sorted names, or none if the folder cannot be read."""
    try:
        return sorted(os.listdir(path))
    except (OSError, ValueError):
        return []


def link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_mine(path: str) -> bool:
    return os.path.exists(path) and os.stat(path).st_uid == os.geteuid()


def flush(path: str) -> None:
    """Put a file's data, or a folder's entries, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_folders(root: str) -> None:
    for folder, _, _ in os.walk(root):
        flush(folder)


def replace_text(path: str, text: str) -> None:
    replace_bytes(path, text.encode("utf-8", "surrogateescape"))


def replace_bytes(path: str, content: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one, also after a power cut."""
    draft = _fresh_draft(path)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        flush(draft)
        os.replace(draft, path)
    finally:
        remove_if_present(draft)
    flush(os.path.dirname(path))


def replace_link(path: str, target: str) -> None:
    draft = _fresh_draft(path)
    os.symlink(target, draft)
    os.replace(draft, path)
    flush(os.path.dirname(path))


def remove_if_present(path: str) -> None:
    if os.path.lexists(path):
        os.unlink(path)


def draft_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.draft")


def _fresh_draft(path: str) -> str:
    # A fixed name, so that the next attempt clears what a killed one left.
    remove_if_present(draft_of(path))
    return draft_of(path)


def sha256_of(path: str) -> str:
    digest = hashlib.sha256()
    with os.fdopen(open_regular(path), "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()
