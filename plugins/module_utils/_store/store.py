"""The store's folder: where things are in it, its lock, and its state file."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pathlib
import re
import shutil
import stat
import time
from typing import Any, Iterator

from .._errors import GpuFleetError
from .._files import draft_of, list_folder, read_text, remove_if_present, replace_text, sha256_of
from .inventory import Inventory, read_inventory
from .state import State

LOCK_TIMEOUT = 1800
# The first folder listed wins in the cache. This sorts before NVIDIA's 000_cuda.conf in every locale.
LOADER_FILE = "/etc/ld.so.conf.d/0000-gpufleet.conf"


class Store:
    def __init__(self, prefix: str) -> None:
        if not os.path.isabs(prefix):
            raise GpuFleetError(f"gpu_prefix is {prefix!r}. Give an absolute path, or one in a home that exists.")
        self.prefix = os.path.realpath(prefix)
        self.state_file = self.path("state.json")

    def path(self, *parts: str) -> str:
        return os.path.join(self.prefix, *parts)

    def build_folder(self, build: str) -> str:
        return self.path("builds", build)

    def generation_folder(self, number: int) -> str:
        return self.path("generations", str(number))

    def load(self) -> State:
        return State.read(self.state_file) if os.path.lexists(self.state_file) else State()

    def save(self, state: State) -> None:
        replace_text(self.state_file, state.to_json())

    def inventory(self, build: str) -> Inventory:
        return read_inventory(self.build_folder(build))

    def require_trusted(self) -> None:
        """Whoever owns the store decides which code a load check runs, so it must be this user's or root's."""
        if os.path.isdir(self.prefix) and os.stat(self.prefix).st_uid not in (0, os.geteuid()):
            raise GpuFleetError(
                f"{self.prefix} belongs to user {os.stat(self.prefix).st_uid}, and this run is user {os.geteuid()}. "
                "Run as its owner, or choose another gpu_prefix."
            )

    def require_public(self) -> None:
        nearest = pathlib.Path(self.nearest_folder())
        for folder in (nearest, *nearest.parents):
            if not folder.stat().st_mode & stat.S_IXOTH:
                raise GpuFleetError(
                    f"Other users cannot enter {folder}, so their jobs could not load anything from {self.prefix}. "
                    "Open it with chmod o+rx, or choose another gpu_prefix."
                )

    def nearest_folder(self) -> str:
        """The prefix, or while that does not exist, the closest parent that does."""
        missing = self._missing_folders()
        return os.path.dirname(missing[-1]) if missing else self.prefix

    def require_usable(self) -> None:
        if re.search(r"[:;=#$\n\r\t]", self.prefix):
            raise GpuFleetError(
                f"gpu_prefix is {self.prefix!r}, but the loader gives : ; = # $ and tabs a meaning. Choose another."
            )
        nearest = self.nearest_folder()
        flags = os.statvfs(nearest).f_flag if os.path.isdir(nearest) else 0
        if flags & (os.ST_RDONLY | os.ST_NOEXEC):
            how = "read-only" if flags & os.ST_RDONLY else "noexec, so no library there can be loaded"
            raise GpuFleetError(f"{nearest} is mounted {how}. Mount it otherwise, or choose another gpu_prefix.")
        if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
            raise GpuFleetError(
                f"{nearest} is not a folder that user {os.geteuid()} can write. "
                "Choose another gpu_prefix, or run as root."
            )
        self.require_trusted()
        # Whatever the state does not list gets swept away, so the folder must be ours alone.
        others = set(list_folder(self.prefix)) - {"lost+found", ".lock", os.path.basename(draft_of(self.state_file))}
        if others and "state.json" not in others:
            raise GpuFleetError(
                f"{self.prefix} holds other files, such as {min(others)}, and is not a store. "
                "Give gpu_prefix a new or empty folder."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the store against other runs, making it if need be. A new one that stays empty is taken away."""
        made = self._missing_folders()
        descriptor = self._acquire()
        is_new = not os.path.exists(self.state_file)
        try:
            if is_new:
                self.save(State())
            yield
        finally:
            if is_new and self._holds_nothing():
                self._erase(made)
            os.close(descriptor)

    def _acquire(self) -> int:
        deadline = time.monotonic() + LOCK_TIMEOUT
        while time.monotonic() < deadline:
            os.makedirs(self.prefix, exist_ok=True)
            descriptor = os.open(self.path(".lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_nlink:  # else the run before us erased its store, lock and all
                    return descriptor
            os.close(descriptor)
            time.sleep(0.2)
        raise GpuFleetError(f"Another run has held {self.prefix} for {LOCK_TIMEOUT} seconds. Try again when it ends.")

    def _missing_folders(self) -> list[str]:
        """The prefix and those of its parents that do not exist, the deepest first."""
        missing, folder = [], self.prefix
        while not os.path.exists(folder):
            missing.append(folder)
            folder = os.path.dirname(folder)
        return missing

    def _holds_nothing(self) -> bool:
        state = self.load()
        return not (state.generations or state.outside or state.displaced)

    def _erase(self, made: list[str]) -> None:
        for name in ("builds", "generations", "tmp"):
            shutil.rmtree(self.path(name), ignore_errors=True)
        for name in ("state.json", ".lock"):
            remove_if_present(self.path(name))
        with contextlib.suppress(OSError):
            for folder in made:
                os.rmdir(folder)


def system_wide_prefix() -> str | None:
    """Of the store that the loader is given, wherever that is."""
    found = re.search(r"(?m)^(/.*)/generations/[0-9]+/lib64$", read_text(LOADER_FILE))
    return found[1] if found else None


def first_damage(root: str, inventory: Inventory, *, thorough: bool = False) -> str | None:
    """The first path that is not as recorded. Unless `thorough`, only a file whose time has changed is read."""
    for name, entry in inventory.items():
        path = os.path.join(root, name)
        try:
            if not _is_as_recorded(path, entry, thorough):
                return path
        except OSError:
            return path
    return None


def _is_as_recorded(path: str, entry: dict[str, Any], thorough: bool) -> bool:
    if "link" in entry:
        return bool(os.readlink(path) == entry["link"])
    status = os.lstat(path)
    if status.st_size != entry["size"]:
        return False
    # The time gives away a `cp` that wrote through one of the toolkit's links.
    if status.st_mtime_ns == entry["mtime"] and not thorough:
        return True
    return bool(sha256_of(path) == entry["sha256"])
