"""Stacks share the files of a build by hard links, so it is downloaded and stored once."""

from __future__ import annotations

import os
from typing import Sequence

from .._files import flush_folders
from .._model.build import Build
from .inventory import INVENTORY_FILE, read_inventory
from .stacks import stacks_in
from .store import Store, first_damage


def lenders_of(store: Store, builds: Sequence[Build]) -> dict[str, str]:
    """For each build that another stack has whole, its folder there. Another user's files are not trusted."""
    here = os.geteuid(), os.stat(store.nearest_folder()).st_dev
    others = [other for other in stacks_in(os.path.dirname(store.prefix)).values() if other.prefix != store.prefix]
    found = {}
    for build in builds:
        for folder in (other.build_folder(build.id) for other in others):
            inventory = read_inventory(folder)
            if inventory and _owner_and_disk(folder) == here and first_damage(folder, inventory) is None:
                found[build.id] = folder
                break
    return found


def _owner_and_disk(folder: str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_uid, status.st_dev


def borrow(source: str, destination: str) -> None:
    for path, record in {**read_inventory(source), INVENTORY_FILE: {}}.items():
        place = os.path.join(destination, path)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        if "link" in record:
            os.symlink(record["link"], place)
        else:
            os.link(os.path.join(source, path), place)
    flush_folders(destination)
