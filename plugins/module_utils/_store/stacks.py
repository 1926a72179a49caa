"""A stack is a store in ROOT/NAME. It has a modulefile, and shares files with the other stacks in ROOT."""

from __future__ import annotations

import os
import re

from .._errors import GpuFleetError
from .._files import list_folder, read_bytes
from .state import State
from .store import Store

MODULEFILES = "modulefiles"


def require_stack_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]*", name) or name in (MODULEFILES, "default"):
        raise GpuFleetError(
            f"A stack cannot be named {name!r}, since that names its folder and its module. Use letters, digits and "
            f". _ + -, start with a letter or a digit, and avoid '{MODULEFILES}' and 'default'."
        )


def require_stack_path(store: Store) -> None:
    root, name = os.path.split(store.prefix)
    require_stack_name(name)
    found = re.search(r"""[`"'\\&|<>()]""", root)
    if found:
        raise GpuFleetError(
            f"gpu_stacks_root is {root!r}, and Lmod hands a module's path to a shell, which gives {found[0]} a "
            "meaning. Choose another."
        )


def remarks_on_path(store: Store) -> list[str]:
    if re.fullmatch(r"[A-Za-z0-9/._+@%,~-]*", store.prefix):
        return []
    return [
        f"Lmod may not load {store.prefix}, since its path has a space, a wildcard or a character outside ASCII. "
        "environment-modules and env.sh do."
    ]


def stacks_in(root: str) -> dict[str, Store]:
    names = [name for name in list_folder(root) if os.path.lexists(os.path.join(root, name, "state.json"))]
    return {name: Store(os.path.join(root, name)) for name in names if not os.path.islink(os.path.join(root, name))}


def modulefile_path(store: Store) -> str:
    root, name = os.path.split(store.prefix)
    return os.path.join(root, MODULEFILES, "gpufleet", name)


def first_fault(store: Store, state: State) -> str | None:
    """Cheap enough for an audit. gpu_verify looks at every file."""
    if state.current and not os.path.isdir(os.path.join(store.generation_folder(state.current), "lib64")):
        return f"{store.generation_folder(state.current)}/lib64 is missing"
    path = modulefile_path(store)
    if not os.path.isfile(path):
        return f"{path} is missing"
    if not re.search(rb'(?m)^set root ".*/generations/%d"$' % (state.current or 0), read_bytes(path)):
        return f"{path} does not name generation {state.current}"
    return None
