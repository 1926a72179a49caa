"""A build's list of its files."""

from __future__ import annotations

import json
import os
from typing import Any, Dict

from .._files import read_text

# A build's files by relative path: its size, mtime and sha256 for a file, {"link": ...} for a symbolic link.
BuildFiles = Dict[str, Dict[str, Any]]

INVENTORY_FILE = ".files.json"
_SHAPES = ({"link": str}, {"size": int, "mtime": int, "sha256": str})


def read_inventory(folder: str) -> BuildFiles:
    """Empty if it is missing, damaged, or leaves out a file of the folder."""
    try:
        inventory = json.loads(read_text(os.path.join(folder, INVENTORY_FILE)))
    except (ValueError, RecursionError):
        return {}
    if not isinstance(inventory, dict) or not all(map(_is_record, inventory.values())):
        return {}
    on_disk = {os.path.join(parent, name)[len(folder) + 1 :] for parent, _, names in os.walk(folder) for name in names}
    return inventory if on_disk <= {*inventory, INVENTORY_FILE} else {}


def _is_record(record: object) -> bool:
    return isinstance(record, dict) and any(
        all(isinstance(record.get(name), kind) for name, kind in shape.items()) for shape in _SHAPES
    )
