"""Keeps /usr/local/cuda leading where it did. NVIDIA's packages give that link to the newest toolkit."""

from __future__ import annotations

import contextlib
import os
from pathlib import PurePath
from typing import Iterable

from .._files import link_target, replace_link
from .._processes import run
from .ledger import Ledger

_TOOLKIT = "/usr/local/cuda"


def default_toolkit() -> str | None:
    """The store's own link there has only what XLA needs, and gives way to a real toolkit."""
    target = link_target(_TOOLKIT)
    return os.path.realpath(_TOOLKIT) if target and not target.endswith("/current/xla") else None


def restore_toolkit(ledger: Ledger) -> None:
    toolkit, ledger.toolkit = ledger.toolkit, None
    if toolkit and os.path.isdir(toolkit) and os.path.realpath(_TOOLKIT) != toolkit:
        if not _alternatives("--set", "cuda", toolkit):
            ledger.froze_toolkit = True
        if os.path.realpath(_TOOLKIT) != toolkit:
            replace_link(_TOOLKIT, toolkit)
        run(["ldconfig"], 600)  # NVIDIA's 000_cuda.conf goes through that link


def thaw_toolkit() -> None:
    """Makes the alternative automatic again, unless that would move the link."""
    toolkit = default_toolkit()
    _alternatives("--auto", "cuda")
    restore_toolkit(Ledger(toolkit=toolkit))


def remove_emptied_folders(files: Iterable[str]) -> None:
    """rpm leaves the folders that no package lists, and an empty toolkit would keep the link."""
    folders = {str(folder) for path in files for folder in PurePath(path).parents}
    for folder in sorted((it for it in folders if it.startswith(f"{_TOOLKIT}-")), reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _alternatives(*arguments: str) -> str | None:
    """Returns why it failed, as it does for a toolkit that no package registered."""
    return run(["update-alternatives", *arguments], 60).failure
