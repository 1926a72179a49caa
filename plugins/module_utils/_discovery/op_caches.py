"""Ops that were compiled at run time and kept, as torch.utils.cpp_extension and FlashInfer keep them."""

from __future__ import annotations

import os
import pwd
from typing import Iterator, Mapping

from .._files import read_text
from .._loader.recipes import matches
from .frameworks import Framework

_IN_A_HOME = (".cache/torch_extensions/*/*", ".cache/torch_extensions/*", ".cache/flashinfer/*/*/cached_ops/*")


def cached_ops(prefix: str, torch: Framework, python: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Those that this torch would take as they are. All of a user's environments share one cache."""
    folders = [folder for home in _homes(prefix) for pattern in _IN_A_HOME for folder in matches(home, pattern)]
    chosen = variables.get("TORCH_EXTENSIONS_DIR", "")
    folders += matches(chosen, "*") if chosen.startswith("/") else []
    cuda = torch.built_with["cuda"]
    tag = f"py{python}_{f'cu{cuda}' if cuda else 'cpu'}".replace(".", "")
    for folder in dict.fromkeys(folders):
        path, parent = f"{folder}/{os.path.basename(folder)}.so", os.path.dirname(folder)
        if not os.path.isfile(path) or (
            parent != chosen and os.path.basename(parent).startswith("py") and not parent.endswith(tag)
        ):
            continue
        # ninja builds again by itself when the headers are another environment's.
        recipe = read_text(f"{folder}/build.ninja", 1 << 16)
        if f"{torch.distribution.site}/torch/" in recipe or (not recipe and parent.endswith((tag, chosen or tag))):
            yield path


def _homes(prefix: str) -> list[str]:
    homes = [os.path.expanduser("~")]
    try:
        return [*homes, pwd.getpwuid(os.stat(prefix).st_uid).pw_dir]
    except KeyError:
        return homes
